"""A prior in the three panels of the RAT-Net paper's Figure 3. Pillow draws it, to spare matplotlib's import."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from busdata.arrays import Floats
from busdata.priors.prior import Prior
from busdata.priors.rectangle import Rectangle

BANDS = {0: "white", 0.1: "yellow", 0.2: "cyan", 0.3: "blue", 0.4: "#00b400", 0.5: "red"}  # the paper's colours
SUSPICIOUS, HIGH_PROBABILITY = "#ff9500", "#ff30ff"  # unlike any band
PAGE = "#d9d9d9"  # the white band must not run into it
SIDE = 420  # in pixels, as are the next three: a panel's longer side
MARGIN = 16  # around the panels
LINE = 24  # of text
STROKE = 2  # of a rectangle's outline


class _Panel(NamedTuple):
    heading: str
    bands: dict[float, str]  # the colour of the cells above each level
    rectangles: dict[str, Rectangle]  # by their colours
    legend: dict[str, str]  # the text for each colour


def draw_prior(prior: Prior, heatmap: Floats) -> bytes:
    """Draw a PNG of the heatmap with both rectangles, and of the region that each of them bounds."""
    heat = _fit_to_panel(heatmap)
    panels = _panels(prior)
    width = len(panels) * (SIDE + MARGIN) + MARGIN
    height = len(heat) + 2 * MARGIN + 2 * LINE
    page = Image.new("RGB", (width, height), PAGE)
    pen = ImageDraw.Draw(page)
    pen.font = ImageFont.load_default(15)
    for index, panel in enumerate(panels):
        x, y = MARGIN + index * (SIDE + MARGIN), MARGIN + LINE
        pen.text((x, MARGIN), panel.heading, "black")
        page.paste(_paint_bands(heat, panel.bands), (x, y))
        for colour, rectangle in panel.rectangles.items():
            rows, columns = rectangle.slices(*heat.shape)
            top_left = x + columns.start - STROKE, y + rows.start - STROKE
            bottom_right = x + columns.stop + STROKE - 1, y + rows.stop + STROKE - 1
            pen.rectangle((top_left, bottom_right), outline=colour, width=STROKE)
        _draw_legend(pen, x, y + len(heat) + MARGIN * 3 // 4, panel.legend)
    png = io.BytesIO()
    page.save(png, "PNG")
    return png.getvalue()


def _panels(prior: Prior) -> list[_Panel]:
    return [
        _Panel(
            heading="(a) Lesion frequency, as a share of its peak",
            bands=BANDS,
            rectangles={SUSPICIOUS: prior.suspicious, HIGH_PROBABILITY: prior.high_probability},
            legend={colour: f"> {level}" for level, colour in BANDS.items()},
        ),
        _Panel(
            heading="(b) Suspicious region: above 0",
            bands={0: "white"},
            rectangles={SUSPICIOUS: prior.suspicious},
            legend={SUSPICIOUS: _describe_size(prior.suspicious)},
        ),
        _Panel(
            heading=f"(c) High-probability region: above {prior.threshold:g}",
            bands={prior.threshold: "white"},
            rectangles={HIGH_PROBABILITY: prior.high_probability},
            legend={HIGH_PROBABILITY: _describe_size(prior.high_probability)},
        ),
    ]


def _fit_to_panel(heatmap: Floats) -> Floats:
    """Resize the heatmap. Each pixel takes the greatest of its cells, so that the smallest lesion still shows."""
    scale = SIDE / max(heatmap.shape)
    for axis, cells in enumerate(heatmap.shape):
        pixels = max(round(cells * scale), 1)
        first_cells = np.arange(pixels) * cells // pixels
        heatmap = np.maximum.reduceat(heatmap, first_cells, axis)
    return heatmap


def _paint_bands(heat: Floats, bands: dict[float, str]) -> Image.Image:
    panel = Image.new("RGB", heat.shape[::-1], "black")
    for level, colour in bands.items():
        panel.paste(colour, mask=Image.fromarray(heat > level))
    return panel


def _describe_size(rectangle: Rectangle) -> str:
    return f"{rectangle.bottom - rectangle.top:.2f} of the height, {rectangle.right - rectangle.left:.2f} of the width"


def _draw_legend(pen: ImageDraw.ImageDraw, x: int, y: int, keys: dict[str, str]) -> None:
    for index, (colour, text) in enumerate(keys.items()):
        left = x + index * SIDE // len(keys)
        pen.rectangle((left, y + 2, left + MARGIN, y + MARGIN), colour, "grey")
        pen.text((left + MARGIN + 6, y), text, "black")
