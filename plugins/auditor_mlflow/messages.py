"""Text that is safe to print, tag and record."""

import re

# In Azure's URIs the part before the @ names a container.
_USER = re.compile(r"(?<!abfss)(?<!wasbs)://(?:[^/\s]*|[^/:\s]*:(?!\d+/)\S*)@")
_QUERY = re.compile(r"((?:://|url: /)[^?\s]*)\?[^\s'\")]*")


def without_credentials(text: str) -> str:
    """Drop user, password and query (where signed URLs keep their token) from every URI."""
    return _QUERY.sub(r"\1", _USER.sub("://", text))


def cause_of(error: BaseException) -> str:
    """Another library's error as one short clause."""
    words = " ".join(without_credentials(str(error)).split())
    return words[:400].rstrip(".") or type(error).__name__
