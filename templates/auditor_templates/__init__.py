"""The wording, style and font of the report."""
