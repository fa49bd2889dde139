import io
import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from auditor.report.charts.canvas import INK, PIXELS_PER_POINT, SERIES, Canvas, themed


def drawn(canvas, tag):
    return [part.attrib for part in ElementTree.fromstring(canvas.svg()).findall(f"{{*}}{tag}")]


def strokes(canvas):
    (path,) = drawn(canvas, "path")
    parts = path["d"].split("M")[1:]
    return [np.array([point.split() for point in part.split("L")], float) for part in parts]


@pytest.mark.parametrize("seed", range(5))
def test_a_stepped_line_passes_through_all_its_points_with_fewer(seed):
    rng, canvas = np.random.default_rng(seed), Canvas(100)
    x, y = np.arange(60.0), np.cumsum(rng.random((3, 60)) < 0.2, axis=1)
    canvas.lines(x, y, INK)
    for stroke, own in zip(strokes(canvas), y, strict=True):
        assert len(stroke) < 60 and stroke[[0, -1], 0].tolist() == [0, 59]
        assert np.interp(x, *stroke.T) == pytest.approx(own)


def test_a_flat_line_keeps_the_point_where_it_turns_back():
    canvas = Canvas(100)
    canvas.lines([0, 5, 9, 3], 7, INK)
    assert strokes(canvas)[0][:, 0].tolist() == [0, 9, 3]


def test_what_is_not_finite_leaves_a_gap():
    canvas = Canvas(100)
    canvas.lines(np.arange(8), [1, 2, np.nan, 3, np.inf, 4, 4, np.nan], INK)
    canvas.dots([np.nan], [1], INK), canvas.dots([1], [np.inf], INK, hollow=True)
    canvas.boxes(0, 0, [np.nan], 1, INK), canvas.lines(np.empty((0, 1)), [0, 1], INK)
    canvas.cloud(np.array([np.nan]), np.array([1.0]), np.array([INK]))
    canvas.cloud(np.empty(0), np.empty(0), np.empty(0, str))
    assert [stroke.tolist() for stroke in strokes(canvas)] == [[[0, 1], [1, 2]], [[5, 4], [6, 4]]]
    assert not drawn(canvas, "circle") and not drawn(canvas, "image")


@pytest.mark.parametrize("height", [100, 123.7])
def test_a_cloud_has_each_dot_at_its_place_in_its_colour(height):
    canvas, points = Canvas(height), np.array([[20, 10], [300, 40], [150, 90.0]])
    canvas.cloud(*points.T, np.array(SERIES[:3]))
    (image,) = drawn(canvas, "image")
    pixels = np.asarray(Image.open(io.BytesIO(b64decode(image["href"].split(",")[1]))), float)
    assert float(image["width"]) * PIXELS_PER_POINT == pixels.shape[1]
    corner = np.array([image["x"], image["y"]], float)
    for point, colour in zip(points, SERIES, strict=False):
        alike = np.abs(pixels[..., :3] - list(bytes.fromhex(colour[1:]))).max(axis=-1) < 8
        rows, columns = np.nonzero(alike & (pixels[..., 3] > 128))
        centre = (np.array([columns.mean(), rows.mean()]) + 0.5) / PIXELS_PER_POINT
        assert centre + corner == pytest.approx(point, abs=0.3)


def test_the_page_colours_every_shape_and_leaves_labels_as_they_are():
    canvas, label = Canvas(100), f'<path fill="{INK}" style="fill: {INK}"'
    canvas.text(0, 0, label, color=INK), canvas.boxes(0, 0, 1, 1, INK)
    canvas.lines([0, 1], [0, 1], INK), canvas.dots(0, 0, INK), canvas.dots(0, 0, INK, hollow=True)
    svg = ElementTree.fromstring(themed(canvas.svg()))
    assert [re.sub(".*: ", "", part.get("style")) for part in svg] == ["var(--ink)"] * 5
    assert svg[-1].text == label
