"""A sheet to draw on, in points from its top left corner.

Artists go straight onto the figure. matplotlib's axes would cost more than all else in a chart.
"""

import io
import re
from collections.abc import Sequence
from functools import lru_cache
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
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from rich.cells import cell_len

WIDTH = 560
TEXT_SIZE = 11
LETTER_WIDTH = 6.1
RASTER_DPI = 130

INK, MUTED, FAINT, RULE = "#1b2430", "#5b6675", "#b9c1cc", "#e3e7ed"
ACCENT, PALE = "#1f5fa8", "#a9c6e8"
SERIES = (ACCENT, "#8d97a5", INK, "#74a7de", "#c9cfd8", "#0f3563")
LOW_TO_HIGH = ("#c0c7d1", "#6ea3dc", "#123f78")
MISSING = "#c2761c"

font_manager.fontManager.addfont(str(files("auditor_templates") / "fonts" / "Inter-Regular.otf"))
STYLE: Any = {
    "font.family": ["Inter", "sans-serif"],
    "font.sans-serif": ["DejaVu Sans"],
    "font.style": "normal",
    "font.weight": "normal",
    "svg.fonttype": "none",
    "svg.hashsalt": "auditor",
    "svg.image_inline": True,
    "text.usetex": False,
    "text.parse_math": False,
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
        flip = Affine2D().translate(0, -height).scale(1 / 72, -1 / 72)
        self.points = flip + self.figure.dpi_scale_trans

    def text(self, x: float, y: float, text: Any, align: Any = "left", color: str = MUTED) -> None:
        """One line, with the middle of its capitals at y."""
        x, y = round(float(x), 1), round(float(y) + 0.36 * TEXT_SIZE, 1)
        self._add(Text(x, y, one_line(text), color=color, size=TEXT_SIZE, ha=align, va="baseline"))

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

    def cloud(self, x: np.ndarray, y: np.ndarray, color: str, clip: Box | None = None) -> None:
        """Many small dots, as a picture: thousands of vector dots would slow the PDF."""
        size, alpha = (3.4, 0.9) if len(x) < 120 else (2.4, 0.7)
        dots = Line2D(x, y, ls="", marker="o", ms=size, color=color, mew=0, alpha=alpha)
        dots.set_rasterized(True)
        self._add(dots, clip)

    def boxes(self, left: Any, top: Any, right: Any, bottom: Any, color: Any) -> None:
        left, top, right, bottom = map(np.ravel, np.broadcast_arrays(left, top, right, bottom))
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)
        corners = corners.transpose(2, 0, 1)
        corners = corners[np.isfinite(corners).all(axis=(1, 2))].round(1)
        if len(corners):
            outline = Path.make_compound_path_from_polys(corners)
            self._add(PathPatch(outline, facecolor=color, edgecolor="none", linewidth=0))

    def legend(self, x: float, y: float, entries: Sequence[tuple[str, str, str]]) -> None:
        """Each entry is a mark ("line", "dashed", "dot", "ring", "box" or none), colour and label."""
        room = (WIDTH - x) / len(entries) - 30
        crowded = sum(text_width(label) + 30 for *_, label in entries) > WIDTH - x
        for mark, color, label in entries:
            if mark in ("line", "dashed"):
                self.lines([x, x + 14], [y, y], color, 1.8, dashed=mark == "dashed")
            elif mark == "box":
                self.boxes(x + 4, y - 5, x + 14, y + 5, color)
            elif mark:
                self.dots(x + 10, y, color, hollow=mark == "ring")
            label = shortened(label, room) if crowded else label
            self.text(x + 18 * bool(mark), y, label)
            x += text_width(label) + (26 if mark else 0)

    def svg(self) -> str:
        sheet = io.StringIO()
        self.figure.set_dpi(RASTER_DPI)
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        FigureCanvasSVG(self.figure).print_svg(sheet, metadata=blank)
        svg = sheet.getvalue()
        # Set into a page, groups would repeat their ids and the style would apply to all of it.
        svg = re.sub(r'<g id="[^"]*">', "<g>", svg[svg.index("<svg") :])
        return re.sub(r"<defs>\s*<style.*?</defs>", "", svg, count=1, flags=re.DOTALL)

    def _add(self, artist: Artist, clip: Box | None = None) -> None:
        artist.set_transform(self.points)
        artist.set_zorder(len(self.figure.artists))
        self.figure.add_artist(artist)
        if clip:
            left, top, right, bottom = clip
            frame = Bbox.from_extents(left, bottom, right, top)
            artist.set_clip_box(TransformedBbox(frame, self.points))


def one_line(text: Any) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


@lru_cache(4096)
def text_width(text: str) -> float:
    return LETTER_WIDTH * cell_len(one_line(text))


def shortened(text: str, room: float) -> str:
    """Cut from the middle: long names tend to differ at their ends."""
    kept = min(len(text), int(room / LETTER_WIDTH))
    short = text if kept == len(text) else None
    while kept > 2 and (short is None or text_width(short) > room):
        kept -= 1
        short = f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
    return short or text[:2]


def _joined(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows.astype(float), ((0, 0), (0, 1)), constant_values=np.nan).ravel().round(1)
