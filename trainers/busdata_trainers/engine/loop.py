"""Train a run to its end, from wherever its last checkpoint stands."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import chain, islice

import torch
from torch import Tensor

from busdata.errors import BusdataError
from busdata.scoring.run import Run
from busdata_trainers.data.batches import Samples
from busdata_trainers.engine.checkpoints import Checkpoint, State
from busdata_trainers.engine.logging import TrainingLog
from busdata_trainers.engine.schedule import Epochs, learning_rate
from busdata_trainers.engine.trainer import Trainer, validate
from busdata_trainers.learner import Progress

GPU_STEPS_AHEAD = 20  # steps that a GPU takes before their losses are read; each reading makes the host wait for it


class Loop:
    """The epochs of one run. Every process runs it, and the leader writes the files."""

    def __init__(self, run: Run, trainer: Trainer, train: Samples, val: Samples) -> None:
        self.run = run
        self.trainer = trainer
        self.train = train
        self.val = val
        self.settings = trainer.settings
        self.hardware = trainer.hardware
        self.epochs = Epochs(train.rows, self.settings)
        self.state = State()
        self._timed_at = self._saved_at = time.monotonic()

    def resume(self, checkpoint: Checkpoint) -> None:
        self.trainer.restore(checkpoint.tensors)
        self.state = State(**checkpoint.state)

    def train_to_end(self) -> State:
        """Train the epochs that remain.

        An epoch's last checkpoint is written last, so a run that is killed before that only does the rest again.
        """
        state = self.state
        settings = self.settings
        with TrainingLog(self.run, state, settings.epochs, self.epochs.steps, self.hardware.leads) as log:
            for epoch in range(len(state.history), settings.epochs):
                self._train_epoch(epoch, log)
                self._require_finite_weights()

                number = epoch + 1
                row = {"epoch": number, "learning_rate": self._learning_rate(settings.learning_rate, state.step - 1)}
                for name, total in state.sums.items():
                    row[name] = total / self.epochs.steps

                if number % settings.validate_every == 0 or number == settings.epochs:
                    validation = validate(self.trainer, self.val)
                    row["val_dice"] = validation.dice
                    row["val_samples"] = validation.samples
                    if validation.dice >= max(state.scores, default=0) and self.hardware.leads:
                        best = Checkpoint(self.trainer.learner.state_dict(), {"epoch": number, "dice": validation.dice})
                        best.write(self.run.best)
                        log.draw_overlays(self.trainer, self.val)

                self._count_time()
                row["seconds"] = round(state.seconds, 1)
                state.history.append(row)
                state.sums = {}
                log.end_epoch()
                self._save()
        return state

    def _train_epoch(self, epoch: int, log: TrainingLog) -> None:
        """Take the steps that remain of `epoch`."""
        trainer = self.trainer
        state = self.state
        steps_taken = state.step - epoch * self.epochs.steps
        plan = [trainer.micro_batches(samples) for samples in self.epochs.draw(epoch)[steps_taken:]]
        batches = self.train.batches(chain.from_iterable(plan))
        progress = Progress(epoch, self.settings.epochs)
        read_every = GPU_STEPS_AHEAD if self.hardware.cuda else 1

        unread_losses = []
        for passes in plan:
            for group in trainer.optimiser.param_groups:
                group["lr"] = self._learning_rate(group["highest"], state.step)
            losses = trainer.step(islice(batches, len(passes)), progress, state.step)
            unread_losses.append(losses)
            state.step += 1
            if passes is plan[-1] or len(unread_losses) == read_every:
                self._add_losses(unread_losses)
                unread_losses.clear()
                self._count_time()
                self._save_if_due()
                log.advance()

    def _learning_rate(self, highest: float, step: int) -> float:
        return learning_rate(highest, self.settings, step, self.epochs.steps, self.state.scores)

    def _add_losses(self, steps: Iterable[Mapping[str, Tensor]]) -> None:
        """Add the latest steps' loss terms, of all processes, to the epoch's sums. A loss must be finite."""
        own_steps = []
        for tensors in steps:
            values = torch.stack(list(tensors.values())).tolist()
            own_steps.append(dict(zip(tensors, values, strict=True)))
        for terms in chain.from_iterable(self.hardware.gather(own_steps)):
            if not math.isfinite(terms["loss"]):
                raise self._divergence_error("The loss")
            for name, term in terms.items():
                self.state.sums[name] = self.state.sums.get(name, 0) + term

    def _count_time(self) -> None:
        now = time.monotonic()
        self.state.seconds += now - self._timed_at
        self._timed_at = now

    def _save_if_due(self) -> None:
        """Save within an epoch, when the leader's clock says so."""
        is_due = time.monotonic() - self._saved_at >= 60 * self.settings.checkpoint_minutes
        if self.hardware.gather(is_due)[0]:
            self._require_finite_weights()
            self._save()

    def _save(self) -> None:
        if self.hardware.leads:
            Checkpoint(self.trainer.tensors(), asdict(self.state)).write(self.run.last)
        self._saved_at = time.monotonic()

    def _require_finite_weights(self) -> None:
        if not all(self.hardware.gather(self.trainer.is_finite())):
            raise self._divergence_error("A weight")

    def _divergence_error(self, what: str) -> BusdataError:
        kept = f"The last good checkpoint is kept in {self.run.folder}. " if self.run.last.exists() else ""
        precision = ", or resume with --set precision=float32" if self.hardware.bfloat16 else ""
        return BusdataError(
            f"{what} was no longer finite by step {self.state.step:,}. {kept}Train again with a --learning-rate "
            f"below {self.settings.learning_rate:g} or with --set clip_norm=1{precision}."
        )
