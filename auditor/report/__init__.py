"""Turn an audit record into words, charts, HTML, PDF and audit.json."""
