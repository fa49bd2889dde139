"""The PDF: the same page as the HTML, laid out by WeasyPrint as tagged PDF/A."""

import contextlib
import io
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


def render_pdf(page: Page) -> bytes:
    weasyprint = load_weasyprint()

    class OwnParts(weasyprint.URLFetcher):  # type: ignore[name-defined]
        """Serves the page's charts. Nothing else is fetched, whatever a template names."""

        def fetch(self, url: str, headers: Any = None) -> Any:
            if url not in page.charts:
                return super().fetch(url, headers)
            kind = {"Content-Type": "image/svg+xml"}
            return weasyprint.urls.URLFetcherResponse(url, page.charts[url], kind)

    document = weasyprint.HTML(string=page.html, url_fetcher=OwnParts(allowed_protocols=["data"]))
    return document.write_pdf(pdf_variant="pdf/a-2a")
