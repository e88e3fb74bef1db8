"""What a run shows while it trains: progress on the terminal, history.csv, TensorBoard and pictures."""

import io
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import Self

import cv2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from torch.utils.tensorboard import SummaryWriter

from busdata.arrays import Grey, Integers, Mask
from busdata.media.masks import outlines
from busdata.scoring.run import PREDICTED, TRUE, Run
from busdata.store.atomic import unwritable, write_whole
from busdata_trainers.data.batches import Samples, has_lesion
from busdata_trainers.engine.checkpoints import State
from busdata_trainers.engine.trainer import Trainer

NO_CURVE = {"epoch", "seconds", "val_samples"}  # columns of the history
REDRAW_SECONDS = 30  # the curves take longer to draw than a small epoch does to train
OVERLAYS = 8
TILES_ACROSS = 4
TILE_SIZE = (256, 256)


class TrainingLog(ExitStack):
    """Reports `state` as the loop changes it. In a process that does not lead, it does nothing."""

    def __init__(self, run: Run, state: State, epochs: int, steps_per_epoch: int, leads: bool) -> None:
        super().__init__()
        self.folder = run.folder
        self.state = state
        self.epochs = epochs
        self.total_steps = epochs * steps_per_epoch
        self.leads = leads
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._bar = Progress(
            TextColumn("Step"),
            MofNCompleteColumn(),
            BarColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            disable=not (leads and self._console.is_terminal),
        )
        self._task = self._bar.add_task("", total=self.total_steps, completed=state.step)
        self._tensorboard: SummaryWriter | None = None
        self._first_step = state.step
        self._began_at = self._drawn_at = time.monotonic()

    def __enter__(self) -> Self:
        if self.leads:
            self.enter_context(self._bar)
            if self.state.step:
                self._console.print(f"Resuming {self.folder} after step {self.state.step:,}.", soft_wrap=True)
        return self

    def advance(self) -> None:
        self._bar.update(self._task, completed=self.state.step, description=self._time_left())

    def end_epoch(self) -> None:
        """Print the history's newest row, and write it to history.csv, the curves and TensorBoard."""
        if not self.leads:
            return
        row = self.state.history[-1]
        history = pd.DataFrame(self.state.history)
        dice = f", validation Dice {row['val_dice']:.3f}" if "val_dice" in row else ""
        self._console.print(f"Epoch {len(history)}/{self.epochs}: loss {row['loss']:.4f}{dice}; {self._time_left()}")
        write_whole(self.folder / "history.csv", history.convert_dtypes().to_csv(index=False).encode())
        if len(history) == self.epochs or time.monotonic() - self._drawn_at > REDRAW_SECONDS:
            write_whole(self.folder / "curves.png", _curves_png(history))
            self._drawn_at = time.monotonic()
        self._write_tensorboard(row)

    def draw_overlays(self, trainer: Trainer, val: Samples) -> None:
        """Write overlays.png: the true and the predicted outlines on a few evenly spaced lesions of `val`."""
        lesions = np.flatnonzero(has_lesion(val.rows))
        evenly_spaced = np.linspace(0, len(lesions) - 1, OVERLAYS).round().astype(int)
        shown = np.unique(lesions[evenly_spaced])
        first_pass = trainer.micro_batches(np.arange(trainer.settings.batch_size))[0]
        tiles = []
        for batch in val.batches_of(shown, len(first_pass)):
            logits = trainer.logits(batch.to(trainer.hardware.device))
            predictions = (logits[:, 0] > 0).byte().cpu().numpy()
            frames = batch.images[:, val.slices // 2].numpy()
            for frame, true, predicted in zip(frames, batch.masks[:, 0].numpy(), predictions, strict=True):
                tiles.append(_overlay_tile(frame, true, predicted))
        write_whole(self.folder / "overlays.png", _tiles_png(tiles))

    def _write_tensorboard(self, row: dict[str, float]) -> None:
        """Log an epoch. One that is done again after an interruption replaces its earlier values."""
        epoch = int(row["epoch"])
        folder = self.folder / "tensorboard"
        try:
            if self._tensorboard is None:
                self._tensorboard = SummaryWriter(str(folder), purge_step=epoch)
                self.callback(_close_quietly, self._tensorboard)
            for name in row.keys() - NO_CURVE:
                self._tensorboard.add_scalar(name, row[name], epoch)
            self._tensorboard.flush()
        except OSError as error:
            raise unwritable(folder, error) from error

    def _time_left(self) -> str:
        steps_taken = max(self.state.step - self._first_step, 1)
        seconds_per_step = (time.monotonic() - self._began_at) / steps_taken
        seconds_left = round(seconds_per_step * (self.total_steps - self.state.step))
        return f"{timedelta(seconds=seconds_left)} left"


def _close_quietly(tensorboard: SummaryWriter) -> None:
    with suppress(OSError):  # each epoch was flushed, and a failure then has been reported
        tensorboard.close()


def _curves_png(history: pd.DataFrame) -> bytes:
    figure = Figure((12, 3.4), layout="constrained")
    losses, dice, rate = figure.subplots(1, 3)
    own_axes = {"val_dice": dice, "learning_rate": rate}
    for name in history.columns.difference(list(NO_CURVE)):
        known = history.dropna(subset=name)
        axes = own_axes.get(name, losses)
        axes.plot(known["epoch"], known[name], ".-", label=name)
    for axes, title in ((losses, "Training loss"), (dice, "Validation Dice"), (rate, "Learning rate")):
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    losses.legend()
    dice.set_ylim(0, 1)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def _overlay_tile(frame: Grey, true: Mask, predicted: Mask) -> Integers:
    tile = cv2.cvtColor(cv2.resize(frame, TILE_SIZE), cv2.COLOR_GRAY2BGR)
    for mask, rgb in ((true, TRUE), (predicted, PREDICTED)):
        lines = outlines(cv2.resize(mask, TILE_SIZE))
        cv2.polylines(tile, lines, True, rgb[::-1])
    return tile


def _tiles_png(tiles: Sequence[Integers]) -> bytes:
    """Lay the tiles out in rows. Black ones fill the last."""
    missing = -len(tiles) % TILES_ACROSS
    filled = list(tiles) + [np.zeros_like(tiles[0])] * missing
    rows = [np.hstack(filled[start : start + TILES_ACROSS]) for start in range(0, len(filled), TILES_ACROSS)]
    _, png = cv2.imencode(".png", np.vstack(rows))
    return png.tobytes()
