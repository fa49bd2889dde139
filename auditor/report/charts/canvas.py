"""A sheet to draw on, in points from its top left corner.

Artists go straight onto the figure, and labels straight into its SVG: matplotlib's axes and text
layout would cost several times the rest. Labels stay text, so that any script can be shown.
"""

import io
import re
from collections.abc import Sequence
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from rich.cells import cell_len

WIDTH = 560
TEXT_SIZE = 12
RASTER_DPI = 130

INK, MUTED, FAINT, RULE = "#1b2430", "#5b6675", "#b9c1cc", "#e3e7ed"
ACCENT, PALE = "#1f5fa8", "#a9c6e8"
SERIES = (ACCENT, "#8d97a5", "#c2761c", "#5f9487", "#8a5a83", INK, "#74a7de", "#c9cfd8")
PALE_SERIES = (PALE, "#c9cfd8", "#e8c79c", "#b3d1c9", "#d5b8d1")
LOW_TO_HIGH = ("#a7b0bd", "#5f9fe0", "#123f78")
MISSING = "#c2761c"

FONT = str(files("auditor_templates") / "fonts" / "Inter-Regular.otf")
STYLE: Any = {
    "svg.hashsalt": "auditor",
    "svg.image_inline": True,
    "path.effects": [],
    "path.sketch": None,
    "savefig.bbox": "standard",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class Canvas:
    def __init__(self, height: float) -> None:
        self.figure = Figure((WIDTH / 72, height / 72), dpi=72, frameon=False)
        self.height = height
        self.labels: list[str] = []
        flip = Affine2D().translate(0, -height).scale(1 / 72, -1 / 72)
        self.points = flip + self.figure.dpi_scale_trans

    def text(self, x: Any, y: Any, text: Any, align: str = "left", color: str = MUTED) -> None:
        """One line, with the middle of its capitals at y."""
        anchor = {"left": "start", "center": "middle", "right": "end"}[align]
        place = f'x="{float(x):.1f}" y="{float(y) + 0.36 * TEXT_SIZE:.1f}" text-anchor="{anchor}"'
        self.labels.append(f'<text {place} fill="{color}">{escape(one_line(text))}</text>')

    def lines(
        self,
        x: Any,
        y: Any,
        color: str,
        width: float = 1,
        dashed: bool = False,
        clip: Box | None = None,
    ) -> None:
        """One line per row of x and y, drawn as a single path."""
        x, y = (_joined(part) for part in np.broadcast_arrays(np.atleast_2d(x), np.atleast_2d(y)))
        style: Any = (0, (2.6, 1.8)) if dashed else "-"
        line = Line2D(x, y, color=color, linewidth=width, linestyle=style, solid_capstyle="butt")
        self._add(line, clip)

    def dots(self, x: Any, y: Any, color: str, size: float = 6, hollow: bool = False) -> None:
        face, edge = ("none", 1.2) if hollow else (color, 0)
        x, y = (np.ravel(part).round(1) for part in np.broadcast_arrays(x, y))
        self._add(Line2D(x, y, ls="", marker="o", ms=size, mfc=face, mec=color, mew=edge))

    def cloud(self, x: np.ndarray, y: np.ndarray, colors: np.ndarray) -> None:
        """Many small dots, as a picture: thousands of vector dots would slow the PDF."""
        size, alpha = (3.6, 0.9) if len(x) < 300 else (2.5, 0.75)
        # A colour at a time is fast. Taking turns keeps the last one from hiding the others.
        palette = np.unique(colors)
        for turn in range(3):
            for color in np.roll(palette, turn):
                rows = np.flatnonzero(colors == color)[turn::3]
                dots = Line2D(
                    x[rows], y[rows], ls="", marker="o", ms=size, c=color, mew=0, alpha=alpha
                )
                dots.set_rasterized(True)
                self._add(dots)

    def boxes(self, left: Any, top: Any, right: Any, bottom: Any, color: Any) -> None:
        left, top, right, bottom = map(np.ravel, np.broadcast_arrays(left, top, right, bottom))
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)
        corners = corners.transpose(2, 0, 1)
        corners = corners[np.isfinite(corners).all(axis=(1, 2))].round(1)
        if len(corners):
            outline = Path.make_compound_path_from_polys(corners)
            self._add(PathPatch(outline, facecolor=color, edgecolor="none", linewidth=0))

    def legend(
        self, x: float, y: float, entries: Sequence[tuple[str, str, str]], until: float = WIDTH
    ) -> float:
        """Entries are a mark ("line", "dashed", "dot", "ring", "box" or ""), colour and label.

        The legend moves left if it would run past `until`. Returns where it starts.
        """
        needed = sum(text_width(label) + (27 if mark else 1) for mark, _, label in entries)
        start = x = max(min(x, until - needed), 0)
        for mark, color, label in entries:
            if mark in ("line", "dashed"):
                self.lines([x, x + 14], [y, y], color, 1.8, dashed=mark == "dashed")
            elif mark == "box":
                self.boxes(x + 4, y - 5, x + 14, y + 5, color)
            elif mark:
                self.dots(x + 10, y, color, hollow=mark == "ring")
            label = shortened(label, WIDTH / len(entries) - 27) if needed > WIDTH else label
            self.text(x + 18 * bool(mark), y, label)
            x += text_width(label) + (27 if mark else 1)
        return start

    def svg(self) -> str:
        sheet = io.StringIO()
        self.figure.set_dpi(RASTER_DPI)
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        FigureCanvasSVG(self.figure).print_svg(sheet, metadata=blank)
        svg = sheet.getvalue()
        # Set into a page, groups would repeat their ids and the style would apply to all of it.
        svg = re.sub(r"</?g\b[^>]*>|<style.*?</style>|\n *", " ", svg[svg.index("<svg") :])
        font = f'font-family="Inter, sans-serif" font-size="{TEXT_SIZE}"'
        return svg.replace("</svg>", f"<g {font}>{''.join(self.labels)}</g></svg>")

    def _add(self, artist: Artist, clip: Box | None = None) -> None:
        artist.set_transform(self.points)
        artist.set_zorder(len(self.figure.artists))
        self.figure.add_artist(artist)
        if clip:
            artist.set_clip_box(TransformedBbox(Bbox.from_extents(*clip), self.points))


def one_line(text: Any) -> str:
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


def _joined(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows.astype(float), ((0, 0), (0, 1)), constant_values=np.nan).ravel().round(1)
