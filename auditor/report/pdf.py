"""The PDF: the same page as the HTML, laid out by WeasyPrint as tagged PDF/A."""

import contextlib
import io
import re
import ssl
import zlib
from typing import Any

from auditor.errors import OutputError
from auditor.report.html import Page

NO_PANGO = (
    "The PDF was not written, because WeasyPrint cannot load the Pango library. Install it with "
    "`apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0` (Debian, Ubuntu), "
    "`brew install pango` (macOS) or `conda install -c conda-forge pango`, or pass --no-pdf."
)


def load_weasyprint() -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints advice of its own
            import weasyprint
    except (ImportError, OSError) as error:
        raise OutputError(NO_PANGO) from error
    return weasyprint


def render_pdf(page: Page) -> tuple[bytes, str]:
    """The PDF, and the letters in it that no installed font has."""
    weasyprint = load_weasyprint()

    class OwnParts(weasyprint.URLFetcher):  # type: ignore[name-defined]
        """Serves the page's charts. Nothing else is fetched, whatever a template names."""

        def fetch(self, url: str, headers: Any = None) -> Any:
            if url not in page.charts:
                return super().fetch(url, headers)
            kind = {"Content-Type": "image/svg+xml"}
            return weasyprint.urls.URLFetcherResponse(url, page.charts[url], kind)

    unused = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the default would read every certificate
    fetcher = OwnParts(allowed_protocols=["data"], ssl_context=unused)
    lacking: set[int] = set()

    def finish(document: Any, pdf: Any) -> None:
        """All that we rely on of WeasyPrint's internals. The PDF is written without them too."""
        with contextlib.suppress(AttributeError, TypeError):
            lacking.update(code for font in document.fonts.values() for code in font.missing)
        for part in getattr(pdf, "objects", ()):
            # PDF/A forbids smoothing, which WeasyPrint leaves on for pictures inside an SVG.
            if "Interpolate" in getattr(part, "extra", ()):
                part.extra["Interpolate"] = "false"
            if getattr(part, "compress", False):
                _compress(part)

    source = weasyprint.HTML(string=page.html, url_fetcher=fetcher)
    content = source.write_pdf(pdf_variant="pdf/a-2a", finisher=finish)
    return content, "".join(map(chr, sorted(lacking)))


def _compress(stream: Any) -> None:
    """Once and quickly. pydyf would do it at its slowest level, and again for the file's id."""
    stream.compress = False
    if content := re.fullmatch(rb"<<.*?>>\nstream\n(.*)\nendstream", stream.data, re.DOTALL):
        stream.stream, stream.extra["Filter"] = [zlib.compress(content[1])], "/FlateDecode"
