"""The page in a real browser, from a phone's width up."""

import itertools
import re

import numpy as np
import pytest

from support.browser import browser_page
from support.gallery import KINDS, report

SMALLEST_CHART_TEXT = """Math.min(...[...document.querySelectorAll("svg text")].map(
    text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"""
OVERFLOWING = """[...document.querySelectorAll("table, figure, p, li, h1, h3, text")].filter(
  part => {
    const own = part.getBoundingClientRect();
    const room = (part.ownerSVGElement ?? document.body).getBoundingClientRect();
    return own.right > room.right + 1.5 || own.left < room.left - 1.5;
}).map(part => part.textContent.slice(0, 60))"""
BROKEN_WORDS = """() => {
    const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        const node = texts.currentNode, range = document.createRange();
        if (node.parentElement.closest("svg, .long, .hash")) continue;
        for (const word of node.data.matchAll(/[\\p{L}\\d,.]+/gu)) {
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            const lines = new Set([...range.getClientRects()].map(box => box.top));
            if (lines.size > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""
COLOURS = """[...document.querySelectorAll("figure")].map(figure => ({
    title: figure.textContent.slice(0, 40),
    drawn: [...figure.querySelectorAll("path, circle")].flatMap(
        part => [getComputedStyle(part).fill, getComputedStyle(part).stroke]),
    named: [...figure.closest(".charts, .beside").querySelectorAll(".key span")].map(
        mark => getComputedStyle(mark).color),
}))"""


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page


@pytest.fixture
def opened(browser, tmp_path):
    def open_report(html, width=800, scheme="light"):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        browser.set_viewport_size({"width": width, "height": 800})
        browser.emulate_media(color_scheme=scheme)
        browser.goto((tmp_path / "report.html").as_uri())
        browser.evaluate("document.fonts.ready")
        return browser

    return open_report


def rgb(colour):
    return np.array(re.findall(r"[\d.]+", colour)[:3], dtype=float) / 255


def contrast(*colours):
    """As WCAG 2 defines it."""
    linear = [
        np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4) for c in map(rgb, colours)
    ]
    dark, light = sorted(np.array(linear) @ [0.2126, 0.7152, 0.0722])
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("kind", [*KINDS, "awkward"])
def test_all_stays_readable_from_a_phone_up(opened, kind, request):
    page = opened(request.getfixturevalue(kind).html if kind == "awkward" else report(kind).html)
    for width in (390, 514, 700, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(SMALLEST_CHART_TEXT) >= 10
        assert page.evaluate(OVERFLOWING) == []
        assert page.evaluate(BROKEN_WORDS) == []


def test_in_mlflows_viewer_the_status_and_the_findings_come_first(opened):
    page = opened(report("credit").html, 514)
    findings = page.locator(".leading").bounding_box()
    assert page.locator("header .status").bounding_box()["y"] < findings["y"] < 300
    assert findings["y"] < page.locator("header table").first.bounding_box()["y"]


def test_links_look_like_links_move_the_focus_and_keep_back_working(opened):
    page = opened(report("credit").html)
    link = page.locator("nav a[href='#causes']")
    assert link.evaluate("link => getComputedStyle(link).textDecorationLine") == "underline"
    link.scroll_into_view_if_needed()
    before = page.evaluate("scrollY")
    link.press("Enter")
    page.wait_for_function("document.activeElement.id == 'causes' && scrollY > 3000")
    page.locator("a.back").click()
    page.wait_for_function("document.activeElement.id == 'contents'")
    page.go_back()
    page.wait_for_function("location.hash == '#causes'")
    page.go_back()
    page.wait_for_function(f"location.hash == '' && Math.abs(scrollY - {before}) < 5")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_in_the_readers_own_mode(opened, scheme):
    page = opened(report("credit").html, scheme=scheme)
    paper = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert (rgb(paper).mean() < 0.2) == (scheme == "dark")
    inks = page.evaluate(
        """[...document.querySelectorAll("p, td, th, a, span:not(:empty), text")].map(
            part => getComputedStyle(part)[part.ownerSVGElement ? "fill" : "color"])"""
    )
    assert min(contrast(ink, paper) for ink in set(inks)) >= 4.5


@pytest.mark.parametrize("kind", ["credit", "multiclass"])
def test_where_colours_differ_each_is_in_a_legend_and_unlike_the_others(opened, kind):
    several = 0
    for figure in opened(report(kind).html).evaluate(COLOURS):
        hues = {c for c in figure["drawn"] if c.startswith("rgb") and np.ptp(rgb(c)) > 0.3}
        if len(hues) > 1:
            several += 1
            assert hues <= set(figure["named"]), figure["title"]
            pairs = itertools.combinations(map(rgb, hues), 2)
            assert min(np.linalg.norm(one - other) for one, other in pairs) > 0.2
    assert several >= 3


def test_classes_keep_their_order_and_their_colours():
    shown = report("multiclass")
    legends = re.findall(r"<figcaption>.*?</figcaption>", shown.html, re.DOTALL)
    keys = {
        tuple(re.findall(r'color: (#\w+)"></span>([^<]+)', one))
        for one in legends
        if "birch" in one
    }
    (key,) = keys
    assert [name for _, name in key] == shown.record.model.classes
