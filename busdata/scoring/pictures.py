"""The best and worst cases, with the true outline in green and the predicted one in magenta."""

import io
import math
from collections.abc import Mapping

import cv2
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont, ImageOps

from busdata.ingestion.decode import SampleRow
from busdata.media.masks import unpack_mask
from busdata.scoring.overlap import from_sketch
from busdata.scoring.run import PREDICTED, TRUE
from busdata.store.cache import Cache, preview_key

NAMES = ("best.png", "worst.png", "false-alarms.png")
CASES, ACROSS = 12, 4
SIDE, LINE, MARGIN = 320, 16, 6  # pixels: a picture's longer side, a line of text, and the gap


def draw_cases(rows: pd.DataFrame, masks: Mapping[str, bytes], cache: Cache) -> dict[str, bytes]:
    """Draw PNG files by name, but none that would show nothing. A split group gives each at most one frame."""
    ranked = rows.dropna(subset="dice").sort_values("dice", kind="stable")
    alarms = rows[(rows["lesions"] == 0) & (rows["false_positives"] > 0)].sort_values("false_positives", kind="stable")
    cases = (order.drop_duplicates("split_group")[:CASES] for order in (ranked[::-1], ranked, alarms[::-1]))
    return {name: _sheet(own, masks, cache) for name, own in zip(NAMES, cases, strict=True) if len(own)}


def _sheet(rows: pd.DataFrame, masks: Mapping[str, bytes], cache: Cache) -> bytes:
    tiles = [_tile(row, masks, cache) for row in rows.itertuples()]
    width, height = SIDE + MARGIN, max(tile.height for tile in tiles) + 2 * LINE + 2 * MARGIN
    across, down = min(len(tiles), ACROSS), math.ceil(len(tiles) / ACROSS)
    sheet = Image.new("RGB", (width * across, LINE + MARGIN + height * down))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(LINE - 3)
    pen.text((MARGIN, 2), "true", TRUE, font)
    pen.text((MARGIN + 3 * LINE, 2), "predicted", PREDICTED, font)
    for at, (row, tile) in enumerate(zip(rows.itertuples(), tiles, strict=True)):
        left, top = at % ACROSS * width + MARGIN // 2, at // ACROSS * height + LINE + MARGIN
        sheet.paste(tile, (left, top))
        for line, text in enumerate(_caption(row)):
            while pen.textlength(text, font) > SIDE:
                text = "..." + text[4:]
            pen.text((left, top + tile.height + line * LINE), text, "white", font)
    file = io.BytesIO()
    sheet.save(file, "PNG", compress_level=1)
    return file.getvalue()


def _tile(row: SampleRow, masks: Mapping[str, bytes], cache: Cache) -> Image.Image:
    preview = Image.open(io.BytesIO(cache[preview_key(row.pixel_hash)])).convert("RGB")
    pixels = np.array(ImageOps.contain(preview, (SIDE, SIDE)))
    drawn = {TRUE: unpack_mask(masks[row.mask_hash])}
    if row.sketch:
        drawn[PREDICTED] = from_sketch(row.sketch)
    for colour, mask in drawn.items():
        fitted = (cv2.resize(mask * np.uint8(255), pixels.shape[1::-1]) > 127).view(np.uint8)
        outlines, _ = cv2.findContours(fitted, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(pixels, outlines, -1, colour, 1, cv2.LINE_AA)
    return Image.fromarray(pixels)


def _caption(row: SampleRow) -> tuple[str, str]:
    facts = [f"Dice {row.dice:.3f}" if row.lesions else f"{row.false_positives:,} pixels marked", row.label, row.seen]
    if pd.notna(row.fold):
        facts.append(f"fold {row.fold}")
    return " ".join(row.sample_id.split()), ", ".join(filter(pd.notna, facts))
