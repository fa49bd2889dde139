"""Measure a chart's labels, and cut them to the room that there is."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import takewhile

from matplotlib import font_manager
from rich.cells import cell_len

TEXT_SIZE = 11
FONT = str(files("auditor_templates") / "fonts" / "Inter-Regular.otf")


def one_line(text: object) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def text_width(text: str) -> float:
    return sum(map(_letter_width, text))


@cache
def _letter_width(letter: str) -> float:
    font = font_manager.get_font(FONT)
    if not font.get_char_index(ord(letter)):
        return 0.6 * TEXT_SIZE * max(cell_len(letter), 1)
    font.set_size(TEXT_SIZE, 72)
    return font.load_char(ord(letter)).linearHoriAdvance / 65536


def shortened(text: str, room: float) -> str:
    """Cut from the middle: long names tend to differ at their ends."""
    short, kept = text, min(len(text), int(room / 3))
    while kept > 2 and text_width(short) > room:
        kept -= 1
        short = f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
    return short


def told_apart(labels: Sequence[str], room: float) -> list[str]:
    """Shortened, but where two would read the same, each keeps the part in which they differ."""
    short = [shortened(label, room) for label in labels]
    for stub in {stub for stub in short if short.count(stub) > 1}:
        alike = [at for at, own in enumerate(short) if own == stub]
        if len(names := {labels[at] for at in alike}) > 1:
            shared = len(list(takewhile(lambda c: len(set(c)) == 1, zip(*names, strict=False))))
            start = max(shared - 4, 0)
            head = f"{labels[alike[0]][: min(start, 4)]}…" if start else ""
            rests = [labels[at][start:] for at in alike]
            if start:
                rests = told_apart(rests, room - text_width(head))
            for at, rest in zip(alike, rests, strict=True):
                short[at] = head + (rest if start else shortened(rest, room - 20) + f" {at + 1}")
    return short
