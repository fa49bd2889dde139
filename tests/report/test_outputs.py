import json
import re
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest

import auditor
from auditor.api import verify
from auditor.report import files, html, renderer
from auditor.report.pdf import render_pdf
from auditor.report.wording import code_span, markdown_text
from auditor.results.record import AuditRecord
from support.pages import Page

SCHEMA = Path(__file__).parents[2] / "docs" / "audit.schema.json"


def test_the_published_schema_is_current_and_describes_the_record(awkward):
    assert SCHEMA.read_text(encoding="utf-8") == files.schema(), "see docs/architecture.md"
    jsonschema.validate(json.loads(awkward.json), json.loads(files.schema()))


def test_audit_json_opens_whole(awkward):
    again = AuditRecord.model_validate_json(awkward.json).model_dump_json(indent=1)
    assert json.loads(again) == json.loads(awkward.json)


def test_the_html_needs_no_other_file_and_its_links_lead_somewhere(awkward):
    elements = Page(awkward.html).elements
    ids = {attributes.get("id") for _, attributes in elements}
    links = [v for _, a in elements for key, v in a.items() if key in ("src", "href", "xlink:href")]
    assert len(links) > 20
    assert all(link.startswith("data:") or link[1:] in ids for link in links)
    assert not re.search(r"url\((?!\"data:|#)", awkward.html)


def test_users_text_stays_text(awkward):
    page = Page(awkward.html)
    assert (page.count("script"), page.count("img"), page.count("i")) == (1, 0, 0)
    for text in (
        awkward.markup,
        "$10-$20",
        "</text></svg>",
        "cost_$_per_$",
        "_id",
        "{{ 7 * 191 }}",
    ):
        assert text in page.text
        assert "".join(text.split()) in "".join(awkward.pdf_text.split())
    assert "&lt;" not in page.text and "&#" not in page.text
    assert "<" not in re.sub(r"`[^`]*`|\\<", "", awkward.audit.markdown())


@pytest.mark.parametrize("text", ["`a``<b>`", "``<b>`", "a\\`<b>`", "`a` [x](y) <b>", "`\n\n<b>`"])
def test_markdown_shows_text_as_it_is(text):
    from markdown_it import MarkdownIt

    shown = MarkdownIt().render(markdown_text(text))
    assert {tag for tag, _ in Page(shown).elements} <= {"p", "code"} and "<b>" in Page(shown).text


@pytest.mark.parametrize("name", ["a`b", "`a", "a``b", "a`<img src=x>`"])
def test_a_name_with_backticks_stays_one_name(name):
    from markdown_it import MarkdownIt

    shown = MarkdownIt().render(markdown_text(f"{code_span(name)} and {code_span('*c*')}"))
    assert (Page(shown).text, Page(shown).count("code")) == (f"{name} and *c*", 2)


def test_no_output_holds_an_identifier_or_a_rare_level(awkward):
    text = Page(awkward.html).text + awkward.json + awkward.pdf_text + awkward.audit.markdown()
    assert "secret" not in text + awkward.html and "hamlet" not in text
    assert not re.search(r"(?<![\d.])73,?1\d\d,?\d\d\d(?!\d)|73\.1\d*M", text)
    assert "_id (percentile)" in text


def test_single_cases_are_never_whole_rows(awkward):
    for case in awkward.audit.record.shapley.cases:
        shown = {part.feature: part.shown_as for part in case.parts}
        assert case.rest_features >= 1 and shown["cost_$_per_$"] == "percentile"
        assert case.baseline + sum(p.contribution for p in case.parts) + case.rest == pytest.approx(
            case.margin
        )
    assert "cases" not in json.loads(awkward.json)["shapley"]


def test_the_pdf_is_tagged_pdf_a_with_outline_page_numbers_and_signatures(awkward):
    root = awkward.pdf.trailer["/Root"]
    metadata = root["/Metadata"].get_data().decode()
    assert re.search(r'part(="|>)2', metadata) and re.search(r'conformance(="|>)A', metadata)
    assert root["/MarkInfo"]["/Marked"] and root["/Lang"] == "en"

    parts = [awkward.pdf.get_object(number) for number in range(1, awkward.pdf.trailer["/Size"])]
    pictures = [part for part in parts if isinstance(part, dict) and "/Interpolate" in part]
    assert pictures and not any(picture["/Interpolate"].value for picture in pictures)

    def figures(node):
        node = node.get_object()
        children = node.get("/K", []) if isinstance(node, dict) else []
        found = [node] if isinstance(node, dict) and node.get("/S") == "/Figure" else []
        children = children if isinstance(children, list) else [children]
        return found + [figure for child in children for figure in figures(child)]

    drawn = figures(root["/StructTreeRoot"])
    assert len(drawn) == Page(awkward.html).count("svg") and all(f["/Alt"] for f in drawn)
    chapters = [item for item in awkward.pdf.outline[1] if not isinstance(item, list)]
    (limits,) = [item for item in chapters if "Limits" in item.title]
    number = awkward.pdf.get_destination_page_number(limits) + 1
    assert re.search(rf"Limits of this audit[ .\n]*{number}\b", awkward.pdf_text)
    assert (
        "Signature" in awkward.pdf_text
        and f"Page 2 of {len(awkward.pdf.pages)}" in awkward.pdf_text
    )


def test_the_report_judges_nothing_and_marks_what_the_owner_left_open(awkward):
    text = Page(awkward.html).text
    assert not re.search("compliant|approved|no leakage", text, re.IGNORECASE)
    assert "Intended use not provided" in text and "_id: at application" in text


@pytest.mark.parametrize("name", ["report.html", "report.pdf", "audit.json"])
def test_verification_notices_any_edit(awkward, tmp_path, name):
    shutil.copytree(awkward.out, tmp_path, dirs_exist_ok=True)
    assert verify(tmp_path).problems == []
    content = (tmp_path / name).read_bytes()
    for edited in (content + b" ", content.replace(b"1", b"2", 1), content[:100]):
        (tmp_path / name).write_bytes(edited)
        (problem,) = verify(tmp_path).problems
        assert problem.startswith(f"{name} was changed")


def test_without_pango_the_rest_is_written_and_no_old_pdf_stays(awkward, tmp_path, monkeypatch):
    shutil.copytree(awkward.out, tmp_path, dirs_exist_ok=True)
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    saved = awkward.audit.save(tmp_path)
    assert "apt-get install libpango" in saved.problems[0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["audit.json", "report.html"]
    assert verify(tmp_path).problems == []


def test_a_full_disk_harms_no_earlier_report(awkward, tmp_path, monkeypatch):
    shutil.copytree(awkward.out, tmp_path, dirs_exist_ok=True)
    write = Path.write_bytes

    def fill_up(path, content):
        if path.name == "audit.json":
            raise OSError(28, "No space left on device")
        return write(path, content + b"new")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(auditor.OutputError, match="No space left"):
        awkward.audit.save(tmp_path, pdf=False)
    assert len(list(tmp_path.iterdir())) == 3 and verify(tmp_path).problems == []


def test_a_notebook_gets_the_report_in_a_frame(awkward):
    ((tag, attributes),) = Page(awkward.audit._repr_html_()).elements
    assert tag == "iframe" and attributes["srcdoc"] == awkward.html


def test_letters_that_no_font_has_are_reported():
    _, lacking = render_pdf(html.Page("<p>Ab \U0010fffd</p>", {}))
    assert lacking == "\U0010fffd"


def test_the_second_process_renders_the_same_page(awkward, monkeypatch):
    monkeypatch.delitem(sys.modules, "weasyprint", raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(renderer, "_render_here", None)
    renderer.warm_up(pdf=False)
    assert renderer.render(awkward.audit.record, pdf=False).html.decode() == awkward.html
