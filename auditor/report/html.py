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
        """With the charts set in, where they share the page's font and colours."""
        from auditor.report.charts.canvas import themed

        def inline(image: re.Match[str]) -> str:
            svg = themed(self.charts[image[1]])
            return svg.replace("<svg ", f'<svg role="img" aria-label="{image[2]}" ', 1)

        return re.sub(r'<img src="(chart:\d+)" alt="([^"]*)">', inline, self.html)


@dataclass(frozen=True)
class Chart:
    image: Markup
    width: float
    key: list[tuple[str, str, str]]
    """The legend: a mark, its colour and its meaning."""


def render_page(record: AuditRecord) -> Page:
    from auditor.report.charts import KINDS
    from auditor.report.charts.canvas import on_page

    charts: dict[str, str] = {}

    def chart(kind: str, alt: str, **parts: Any) -> Chart:
        address = f"chart:{len(charts)}"
        canvas = KINDS[kind](**_plain(parts))
        charts[address] = canvas.svg()
        image = Markup('<img src="{}" alt="{}">').format(address, _plain(alt))
        key = [(mark, on_page(colour), meaning) for mark, colour, meaning in canvas.key]
        return Chart(image, canvas.width, key)

    html = View(record, html=True).render("report.html.j2", chart=chart)
    html = re.sub(r"\s+</(p|li)>", r"</\1>", html)  # WeasyPrint may break a line for that space
    return Page(html, charts)


def _plain(part: Any) -> Any:
    """Charts take text, but whatever a macro returns is HTML."""
    if isinstance(part, dict):
        return {key: _plain(value) for key, value in part.items()}
    if isinstance(part, list):
        return [_plain(value) for value in part]
    return part.striptags() if isinstance(part, Markup) else part
