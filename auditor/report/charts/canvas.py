"""A sheet of SVG to draw on, in points from its top left corner.

Each call adds as few elements as it can, since WeasyPrint pays for every one. Labels stay text,
so that any script can be shown.
"""

import io
import re
from base64 import b64encode
from html import escape
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from auditor.report.charts.labels import TEXT_SIZE, one_line

WIDTH = 350
"""Fills a phone's screen, or half a printed line. No chart is drawn wider, so no text shrinks."""
THIRD, QUARTER = 232, 168
PIXELS_PER_POINT = 2

# The page turns these into its own colours, which follow the reader's dark mode.
THEMED = {
    "ink": (INK := "#1b2430"),
    "muted": (MUTED := "#5b6675"),
    "faint": (FAINT := "#b9c1cc"),
    "rule": (RULE := "#e3e7ed"),
    "accent": (ACCENT := "#1f5fa8"),
    "pale": (PALE := "#a9c6e8"),
    "trace": (TRACE := "#cdd4dd"),
}
# These show on light and dark alike, and under a line of ink.
SERIES = ("#4a8fd4", "#e0913a", "#45a385", "#a874b8", "#98a1ad", "#d85f72", "#b3ad3c", "#96694c")
LOW_TO_HIGH = ("#e0913a", "#a7b0bd", "#2f78c4")
MISSING = "#a874b8"

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""
Mark = tuple[str, str, str]
"""One of "line", "dashed", "dot", "ring" and "box", its colour, and what it stands for."""


class Canvas:
    def __init__(self, height: float, width: float = WIDTH) -> None:
        self.width, self.height = width, height
        self.key: list[Mark] = []
        """The legend. The page sets it, since it can wrap there."""
        self._shapes: list[str] = []
        self._labels: list[str] = []
        self._clips: dict[str, str] = {}

    def text(self, x: Any, y: Any, text: Any, align: str = "left", color: str = MUTED) -> None:
        """One line, with the middle of its capitals at y."""
        anchor = {"left": "start", "center": "middle", "right": "end"}[align]
        place = f'x="{float(x):.1f}" y="{float(y) + 0.36 * TEXT_SIZE:.1f}" text-anchor="{anchor}"'
        self._labels.append(f'<text fill="{color}" {place}>{escape(one_line(text))}</text>')

    def lines(
        self,
        x: Any,
        y: Any,
        color: str,
        width: float = 1,
        dashed: bool = False,
        clip: Box | None = None,
    ) -> None:
        """One line per row of x and y. A point that is not finite leaves a gap."""
        style = f'stroke="{color}" stroke-width="{width}"'
        if dashed:
            style += f' stroke-dasharray="{2.6 * width:g} {1.8 * width:g}"'
        if clip:
            style += f' clip-path="url(#{self._clip(clip)})"'
        self._path(style, _polylines(x, y))

    def dots(self, x: Any, y: Any, color: str, size: float = 6, hollow: bool = False) -> None:
        points = _finite_rows(x, y)
        if hollow:
            style = f'stroke="{color}" stroke-width="1.2" r="{size / 2:g}"'
            self._shapes += [f'<circle {style} cx="{x:g}" cy="{y:g}"/>' for x, y in points]
        else:  # the round ends of a very short stroke make a dot
            style = f'stroke="{color}" stroke-width="{size:g}" stroke-linecap="round"'
            self._path(style, "".join(f"M{x:g} {y:g}h.01" for x, y in points))

    def cloud(self, x: np.ndarray, y: np.ndarray, colors: np.ndarray) -> None:
        """Many small dots, as a picture: thousands of vector dots would slow the PDF."""
        picture = _picture(np.column_stack([x, y]), colors, self.width, self.height)
        if crop := picture.getchannel("A").getbbox():
            picture.crop(crop).save(png := io.BytesIO(), "png")
            place = _placed(*np.divide(crop, PIXELS_PER_POINT))
            source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
            self._shapes.append(f'<image {place} href="{source}"/>')

    def boxes(self, left: Any, top: Any, right: Any, bottom: Any, color: str) -> None:
        sides = _finite_rows(left, top, right, bottom)
        outlines = (f"M{x:g} {y:g}H{to_x:g}V{to_y:g}H{x:g}z" for x, y, to_x, to_y in sides)
        self._path(f'fill="{color}"', "".join(outlines))

    def svg(self) -> str:
        width, height = f"{self.width:g}", f"{self.height:g}"
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
            f'viewBox="0 0 {width} {height}" fill="none" stroke-linejoin="round" '
            f'font-family="Inter, sans-serif" font-size="{TEXT_SIZE}">'
            f"{''.join([*self._clips.values(), *self._shapes, *self._labels])}</svg>"
        )

    def _path(self, style: str, outline: str) -> None:
        if outline:
            self._shapes.append(f'<path {style} d="{outline}"/>')

    def _clip(self, box: Box) -> str:
        """Named after its sides: the charts of a page share their ids."""
        name = "clip" + "".join(f"-{10 * side:.0f}" for side in box)
        self._clips[name] = f'<clipPath id="{name}"><rect {_placed(*box)}/></clipPath>'
        return name


def themed(svg: str) -> str:
    """With the page's variables in the place of colours, which are each shape's first attribute."""
    return re.sub(
        r'(<\w+) (fill|stroke)="(#\w+)"', lambda m: f'{m[1]} style="{m[2]}: {on_page(m[3])}"', svg
    )


def on_page(colour: str) -> str:
    return next((f"var(--{name})" for name, own in THEMED.items() if own == colour), colour)


def _placed(left: float, top: float, right: float, bottom: float) -> str:
    return f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}"'


def _finite_rows(*columns: Any) -> list[list[float]]:
    table = np.column_stack([np.ravel(part) for part in np.broadcast_arrays(*columns)])
    return table[np.isfinite(table).all(axis=1)].round(1).tolist()


def _polylines(x: Any, y: Any) -> str:
    rows = np.array(np.broadcast_arrays(np.atleast_2d(x), np.atleast_2d(y)), dtype=float)
    x, y = np.pad(rows, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan).reshape(2, -1).round(1)
    known = np.isfinite(x) & np.isfinite(y)
    follows, leads = np.roll(known, 1), np.roll(known, -1)
    # A tree's curves are flat for long stretches, whose inner points add nothing.
    flat = (y == np.roll(y, 1)) & (y == np.roll(y, -1))
    inner = flat & ((x - np.roll(x, 1)) * (np.roll(x, -1) - x) > 0)
    drawn = known & (follows | leads) & ~inner
    points = zip(follows[drawn].tolist(), x[drawn].tolist(), y[drawn].tolist(), strict=True)
    return "".join(f"{'L' if joined else 'M'}{x:g} {y:g}" for joined, x, y in points)


def _picture(points: np.ndarray, colors: np.ndarray, width: float, height: float) -> Image.Image:
    count = len(points)
    size, alpha = (4, 0.9) if count < 300 else (3, 0.8) if count < 3_000 else (2.4, 0.75)
    pixels = int(PIXELS_PER_POINT * width), int(PIXELS_PER_POINT * height)
    sheet = RendererAgg(*pixels, dpi=72 * PIXELS_PER_POINT)
    dot = Path.unit_circle(), Affine2D().scale(PIXELS_PER_POINT * size / 2)
    upwards = Affine2D().scale(PIXELS_PER_POINT, -PIXELS_PER_POINT).translate(0, pixels[1])
    pen = sheet.new_gc()
    pen.set_linewidth(0)
    # A colour at a time is fast. Taking turns keeps the last one from hiding the others.
    groups = [(to_rgba(color, alpha), points[colors == color]) for color in np.unique(colors)]
    for turn in range(3):
        for color, own in groups[-turn:] + groups[:-turn]:
            sheet.draw_markers(pen, *dot, Path(own[turn::3]), upwards, color)
    return Image.fromarray(np.asarray(sheet.buffer_rgba()))
