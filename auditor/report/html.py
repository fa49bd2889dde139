"""The report as one page of HTML."""

import re
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from auditor.report.view import View
from auditor.results.record import AuditRecord


@dataclass(frozen=True)
class Page:
    html: str
    """Names each chart as an image, which spares WeasyPrint from styling every line of it."""
    charts: dict[str, str]
    """SVG, by the address that the page gives it."""

    def standalone(self) -> str:
        """With the charts set in, where they share the page's font."""

        def inline(image: re.Match[str]) -> str:
            svg = self.charts[image[1]]
            return svg.replace("<svg ", f'<svg role="img" aria-label="{image[2]}" ', 1)

        return re.sub(r'<img src="(chart:\d+)" alt="([^"]*)">', inline, self.html)


def render_page(record: AuditRecord) -> Page:
    from auditor.report.charts import draw

    requests: dict[str, tuple[str, dict[str, Any]]] = {}

    def chart(kind: str, alt: str, **parts: Any) -> Markup:
        address = f"chart:{len(requests)}"
        requests[address] = kind, _plain(parts)
        return Markup('<img src="{}" alt="{}">').format(address, _plain(alt))

    html = View(record, html=True).render("report.html.j2", chart=chart)
    html = re.sub(r"\s+</(p|li)>", r"</\1>", html)  # WeasyPrint may break a line for that space
    return Page(html, {address: draw(*request) for address, request in requests.items()})


def _plain(part: Any) -> Any:
    """Charts take text, but whatever a macro returns is HTML."""
    if isinstance(part, dict):
        return {key: _plain(value) for key, value in part.items()}
    if isinstance(part, list):
        return [_plain(value) for value in part]
    return part.striptags() if isinstance(part, Markup) else part
