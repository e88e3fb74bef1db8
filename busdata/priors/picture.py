"""A prior in the three panels of the RAT-Net paper's Figure 3. Pillow draws it, to spare matplotlib's import."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from busdata.arrays import Floats
from busdata.priors.record import Prior
from busdata.priors.rectangle import Rectangle

BANDS = {0: "white", 0.1: "yellow", 0.2: "cyan", 0.3: "blue", 0.4: "#00b400", 0.5: "red"}  # the paper's colours
SUSPICIOUS, HIGH_PROBABILITY = "#ff9500", "#ff30ff"  # unlike any band
PAGE = "#d9d9d9"  # the white band must not run into it
SIDE, MARGIN, LINE, STROKE = 420, 16, 24, 2  # pixels: a panel's longer side, the gaps, a line of text, an outline


def draw(prior: Prior, heatmap: Floats) -> bytes:
    """A PNG of the heatmap with both rectangles, and of the region that each of them bounds."""
    heat = _fit(heatmap)
    page = Image.new("RGB", (3 * (SIDE + MARGIN) + MARGIN, len(heat) + 2 * MARGIN + 2 * LINE), PAGE)
    pen = ImageDraw.Draw(page)
    pen.font = ImageFont.load_default(15)
    suspicious, high = {SUSPICIOUS: prior.suspicious}, {HIGH_PROBABILITY: prior.high_probability}
    panels: list[tuple[str, dict[float, str], dict[str, Rectangle]]] = [
        ("(a) Lesion frequency, as a share of its peak", BANDS, suspicious | high),
        ("(b) Suspicious region: above 0", {0: "white"}, suspicious),
        (f"(c) High-probability region: above {prior.threshold:g}", {prior.threshold: "white"}, high),
    ]
    for index, (heading, bands, rectangles) in enumerate(panels):
        x, y = MARGIN + index * (SIDE + MARGIN), MARGIN + LINE
        pen.text((x, MARGIN), heading, "black")
        page.paste(_banded(heat, bands), (x, y))
        for colour, rectangle in rectangles.items():
            rows, columns = rectangle.slices(*heat.shape)
            around = x + columns.start - STROKE, y + rows.start - STROKE
            pen.rectangle((*around, x + columns.stop + STROKE - 1, y + rows.stop + STROKE - 1), None, colour, STROKE)
        keys = {colour: _size(one) for colour, one in rectangles.items()}
        _legend(
            pen, x, y + len(heat) + MARGIN * 3 // 4, keys if index else {hue: f"> {at}" for at, hue in BANDS.items()}
        )
    page.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _fit(heatmap: Floats) -> Floats:
    """At a panel's size. Each pixel takes the most of its cells, so that the smallest lesion still shows."""
    scale = SIDE / max(heatmap.shape)
    for axis, cells in enumerate(heatmap.shape):
        pixels = max(round(cells * scale), 1)
        heatmap = np.maximum.reduceat(heatmap, np.arange(pixels) * cells // pixels, axis)
    return heatmap


def _banded(heat: Floats, bands: dict[float, str]) -> Image.Image:
    panel = Image.new("RGB", heat.shape[::-1], "black")
    for level, colour in bands.items():
        panel.paste(colour, mask=Image.fromarray(heat > level))
    return panel


def _size(rectangle: Rectangle) -> str:
    return f"{rectangle.bottom - rectangle.top:.2f} of the height, {rectangle.right - rectangle.left:.2f} of the width"


def _legend(pen: ImageDraw.ImageDraw, x: int, y: int, keys: dict[str, str]) -> None:
    for index, (colour, text) in enumerate(keys.items()):
        left = x + index * SIDE // len(keys)
        pen.rectangle((left, y + 2, left + MARGIN, y + MARGIN), colour, "grey")
        pen.text((left + MARGIN + 6, y), text, "black")
