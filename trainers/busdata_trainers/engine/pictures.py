"""A run's curves and overlays, as PNG files."""

import io
from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from busdata.arrays import Grey, Integers, Mask
from busdata.media.masks import outlines
from busdata.scoring.run import PREDICTED, TRUE

NO_CURVE = {"epoch", "seconds", "val_samples"}
TILE, ACROSS = 256, 4


def curves(history: pd.DataFrame) -> bytes:
    figure = Figure((12, 3.4), layout="constrained")
    losses, dice, rate = figure.subplots(1, 3)
    for name in history.columns.difference(list(NO_CURVE)):
        known = history.dropna(subset=name)
        {"val_dice": dice, "learning_rate": rate}.get(name, losses).plot(known["epoch"], known[name], ".-", label=name)
    for axes, title in ((losses, "Training loss"), (dice, "Validation Dice"), (rate, "Learning rate")):
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    losses.legend()
    dice.set_ylim(0, 1)
    figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()


def overlay(frame: Grey, true: Mask, found: Mask) -> Integers:
    tile = cv2.cvtColor(cv2.resize(frame, (TILE, TILE)), cv2.COLOR_GRAY2BGR)
    for mask, colour in ((true, TRUE), (found, PREDICTED)):
        cv2.polylines(tile, outlines(cv2.resize(mask, (TILE, TILE))), True, colour[::-1])
    return tile


def sheet(tiles: Sequence[Integers]) -> bytes:
    tiles = [*tiles, *[np.zeros_like(tiles[0])] * (-len(tiles) % ACROSS)]
    rows = [np.hstack(tiles[start : start + ACROSS]) for start in range(0, len(tiles), ACROSS)]
    return cv2.imencode(".png", np.vstack(rows))[1].tobytes()
