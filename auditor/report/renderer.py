"""Render the report, if possible in a process that loaded its libraries while the audit ran."""

import contextlib
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

from auditor.errors import OutputError

if TYPE_CHECKING:
    from auditor.results.record import AuditRecord

NO_PDF = "The PDF was not written, because of {}. Audit again, or pass --no-pdf."
_waiting: list[subprocess.Popen[bytes]] = []


@dataclass(frozen=True)
class Rendered:
    html: bytes
    pdf: bytes | None
    problems: list[str]
    lacking_letters: str = ""


def warm_up(pdf: bool) -> None:
    """Start a process for the next report. Unused, it ends when this one does."""
    if not _waiting and "weasyprint" not in sys.modules and (os.cpu_count() or 1) > 1:
        command = [sys.executable, "-P", "-c", f"import {__name__} as r; r.serve({pdf})"]
        pipe, env = subprocess.PIPE, os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # idle ones spin
        _waiting.append(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env)
        )


def render(record: "AuditRecord", pdf: bool) -> Rendered:
    if _waiting:
        process = _waiting.pop()
        answer, _ = process.communicate(pickle.dumps((record, pdf)))
        if process.returncode == 0:
            return pickle.loads(answer)
        if pdf and process.returncode < 0 and process.returncode != -signal.SIGINT:
            problem = NO_PDF.format(f"a crash, signal {-process.returncode}")  # it could recur here
            return replace(_render_here(record, pdf=False), problems=[problem])
    # Whatever made that process fail, other than Ctrl-C, shows here with its own message.
    return _render_here(record, pdf)


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Layout makes many objects that all live to its end, and each collection would visit them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@_without_collection()
def _render_here(record: "AuditRecord", pdf: bool) -> Rendered:
    from auditor.report.html import render_page
    from auditor.report.pdf import render_pdf

    page = render_page(record)
    html = page.standalone().encode()
    try:
        content, lacking = render_pdf(page) if pdf else (None, "")
        return Rendered(html, content, [], lacking)
    except Exception as error:
        known = isinstance(error, OutputError)
        return Rendered(html, None, [str(error) if known else NO_PDF.format(repr(error)[:200])])


def serve(pdf: bool) -> None:
    gc.disable()  # the process is short-lived
    from auditor.report.wording import environment

    import_module("auditor.report.charts")
    import_module("numpy.random")
    jinja = environment(True, None)
    for template in jinja.list_templates(["j2"]):
        jinja.get_template(template)
    if pdf:
        with contextlib.suppress(Exception):  # the report itself will tell
            _rehearse()
    rendered = _render_here(*pickle.load(sys.stdin.buffer))
    pickle.dump(rendered, sys.stdout.buffer)
    sys.stdout.buffer.flush()
    os._exit(0)  # freeing all that was built would only keep the audit waiting


def _rehearse() -> None:
    """WeasyPrint and Pillow load much of what they need only on first use."""
    import numpy as np

    from auditor.report.charts.canvas import INK, Canvas
    from auditor.report.html import Page
    from auditor.report.pdf import render_pdf

    canvas = Canvas(20)
    canvas.cloud(np.ones(1), np.ones(1), np.array([INK]))
    render_pdf(Page('<p>A <img src="chart:0" alt="A">', {"chart:0": canvas.svg()}))
