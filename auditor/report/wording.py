"""The Jinja environments. The same wording renders as HTML for reports and as plain text."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import jinja2
from markupsafe import Markup

from auditor.report import numbers


@lru_cache
def environment(html: bool) -> jinja2.Environment:
    def name(column: Any) -> str:
        """Set a column or a level apart from the sentence around it."""
        return Markup('<span class="name">{}</span>').format(column) if html else f"`{column}`"

    def names(columns: Iterable[Any], most: int = 6) -> str:
        items = [name(column) for column in columns]
        if len(items) > most:
            items = [*items[: most - 1], f"{len(items) - most + 1} more"]
        text = Markup if html else str
        return text(" and ").join(filter(None, [text(", ").join(items[:-1]), *items[-1:]]))

    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("auditor_templates", ""),
        autoescape=html,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        "name": name,
        "names": names,
        "number": numbers.number,
        "signed": numbers.signed,
        "percent": numbers.percent,
        "count": numbers.count,
    }
    return jinja
