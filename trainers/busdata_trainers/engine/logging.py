"""What a run shows while it trains: progress on the terminal, history.csv, TensorBoard and pictures."""

import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from torch.utils.tensorboard import SummaryWriter

from busdata.arrays import Integers
from busdata.scoring.run import Run
from busdata.store.atomic import unwritable, write_whole
from busdata_trainers.data.samples import Samples, has_lesion
from busdata_trainers.engine import pictures
from busdata_trainers.engine.state import State
from busdata_trainers.engine.trainer import Trainer

OVERLAYS = 8
REDRAW_SECONDS = 30  # the curves take longer to draw than a small epoch does to train


class TrainingLog(ExitStack):
    """It follows `state`. In a process that does not lead, it does nothing."""

    def __init__(self, run: Run, state: State, epochs: int, steps: int, leads: bool) -> None:
        super().__init__()
        self.folder, self.state, self.epochs, self.steps, self.leads = run.folder, state, epochs, steps, leads
        self._console = Console(stderr=True, markup=False, highlight=False)
        columns = TextColumn("Step"), MofNCompleteColumn(), BarColumn(), TextColumn("{task.description}")
        hidden = not (leads and self._console.is_terminal)
        self._bar = Progress(*columns, console=self._console, transient=True, disable=hidden)
        self._task = self._bar.add_task("", total=epochs * steps, completed=state.step)
        self._began, self._first_step, self._drawn = time.monotonic(), state.step, time.monotonic()

    def __enter__(self) -> Self:
        if self.leads:
            self.enter_context(self._bar)
            if self.state.step:
                self._console.print(f"Resuming {self.folder} after step {self.state.step:,}.", soft_wrap=True)
        return self

    def advance(self) -> None:
        self._bar.update(self._task, completed=self.state.step, description=self._time_left())

    def close_epoch(self) -> None:
        if not self.leads:
            return
        row, history = self.state.history[-1], pd.DataFrame(self.state.history)
        dice = f", validation Dice {row['val_dice']:.3f}" if "val_dice" in row else ""
        self._console.print(f"Epoch {len(history)}/{self.epochs}: loss {row['loss']:.4f}{dice}; {self._time_left()}")
        write_whole(self.folder / "history.csv", history.convert_dtypes().to_csv(index=False).encode())
        if len(history) == self.epochs or time.monotonic() - self._drawn > REDRAW_SECONDS:
            write_whole(self.folder / "curves.png", pictures.curves(history))
            self._drawn = time.monotonic()
        self._log(row)

    def draw_overlays(self, trainer: Trainer, val: Samples) -> None:
        lesions = np.flatnonzero(has_lesion(val.rows))
        shown = np.unique(lesions[np.linspace(0, len(lesions) - 1, OVERLAYS).round().astype(int)])
        at_once = len(trainer.share(np.arange(trainer.settings.batch_size))[0])
        tiles: list[Integers] = []
        for batch in val.batches(shown[start : start + at_once] for start in range(0, len(shown), at_once)):
            found = (trainer.logits(batch.to(trainer.hardware.device))[:, 0] > 0).byte().cpu().numpy()
            tiles += map(pictures.overlay, batch.images[:, val.slices // 2].numpy(), batch.masks[:, 0].numpy(), found)
        write_whole(self.folder / "overlays.png", pictures.sheet(tiles))

    def _log(self, row: dict[str, float]) -> None:
        """An epoch that is done again after an interruption replaces its earlier values."""
        epoch, folder = int(row["epoch"]), self.folder / "tensorboard"
        try:
            if not hasattr(self, "_board"):
                self._board = SummaryWriter(str(folder), purge_step=epoch)
                self.callback(self._close_board)
            for name in row.keys() - pictures.NO_CURVE:
                self._board.add_scalar(name, row[name], epoch)
            self._board.flush()
        except OSError as error:
            raise unwritable(folder, error) from error

    def _close_board(self) -> None:
        with suppress(OSError):  # each epoch was flushed, and a failure then has been reported
            self._board.close()

    def _time_left(self) -> str:
        pace = (time.monotonic() - self._began) / max(self.state.step - self._first_step, 1)
        return f"{timedelta(seconds=round(pace * (self.epochs * self.steps - self.state.step)))} left"
