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
from busdata_trainers.data.epochs import Epochs
from busdata_trainers.data.samples import Samples
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.engine.logging import TrainingLog
from busdata_trainers.engine.schedule import learning_rate
from busdata_trainers.engine.state import State
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.engine.validation import validate
from busdata_trainers.learner import Progress

UNWATCHED = 20  # steps that a GPU runs ahead before the loss is looked at; each look makes the host wait for it


class Loop:
    def __init__(self, run: Run, trainer: Trainer, train: Samples, val: Samples) -> None:
        self.run, self.trainer, self.train, self.val = run, trainer, train, val
        self.settings, self.hardware = trainer.settings, trainer.hardware
        self.epochs, self.state = Epochs(train.rows, self.settings), State()
        self._looked = self._saved = time.monotonic()

    def resume(self, checkpoint: Checkpoint) -> None:
        self.trainer.restore(checkpoint.tensors)
        self.state = State(**checkpoint.state)

    def finish(self) -> State:
        with TrainingLog(self.run, self.state, self.settings.epochs, self.epochs.steps, self.hardware.leads) as log:
            for epoch in range(len(self.state.history), self.settings.epochs):
                self._train(epoch, log)
                self._close(epoch, log)
        return self.state

    def _train(self, epoch: int, log: TrainingLog) -> None:
        trainer, state, steps = self.trainer, self.state, self.epochs.steps
        plan = [trainer.share(samples) for samples in self.epochs.draw(epoch)[state.step - epoch * steps :]]
        batches, progress = self.train.batches(chain.from_iterable(plan)), Progress(epoch, self.settings.epochs)
        unseen = []
        for passes in plan:
            for group in trainer.optimiser.param_groups:
                group["lr"] = self._rate(group["highest"], state.step)
            unseen.append(trainer.step(islice(batches, len(passes)), progress, state.step))
            state.step += 1
            if passes is plan[-1] or len(unseen) == (UNWATCHED if self.hardware.cuda else 1):
                self._look(unseen)
                log.advance()
                unseen.clear()

    def _look(self, steps: Iterable[Mapping[str, Tensor]]) -> None:
        """Add up the latest steps' losses, and save if it is time."""
        own = [dict(zip(terms, torch.stack(list(terms.values())).tolist(), strict=True)) for terms in steps]
        for terms in chain.from_iterable(self.hardware.gather(own)):
            if not math.isfinite(terms["loss"]):
                raise self._diverged("The loss")
            self.state.sums = {name: self.state.sums.get(name, 0) + term for name, term in terms.items()}
        self._count_time()
        if self.hardware.gather(time.monotonic() - self._saved >= 60 * self.settings.checkpoint_minutes)[0]:
            self._require_finite()
            self._save()

    def _close(self, epoch: int, log: TrainingLog) -> None:
        """The last checkpoint is written last: a run killed before that only does the rest again."""
        state, settings = self.state, self.settings
        self._require_finite()
        row = {"epoch": epoch + 1, "learning_rate": self._rate(settings.learning_rate, state.step - 1)}
        row |= {name: total / self.epochs.steps for name, total in state.sums.items()}
        if (epoch + 1) % settings.validate_every == 0 or epoch + 1 == settings.epochs:
            found = validate(self.trainer, self.val)
            row |= {"val_dice": found.dice, "val_samples": found.samples}
            if found.dice >= max(state.scores, default=0) and self.hardware.leads:
                best = {"epoch": epoch + 1, "dice": found.dice}
                Checkpoint(self.trainer.learner.state_dict(), best).write(self.run.best)
                log.draw_overlays(self.trainer, self.val)
        self._count_time()
        state.history.append(row | {"seconds": round(state.seconds, 1)})
        state.sums = {}
        log.close_epoch()
        self._save()

    def _rate(self, highest: float, step: int) -> float:
        return learning_rate(highest, self.settings, step, self.epochs.steps, self.state.scores)

    def _count_time(self) -> None:
        before, self._looked = self._looked, time.monotonic()
        self.state.seconds += self._looked - before

    def _save(self) -> None:
        if self.hardware.leads:
            Checkpoint(self.trainer.tensors(), asdict(self.state)).write(self.run.last)
        self._saved = time.monotonic()

    def _require_finite(self) -> None:
        if not all(self.hardware.gather(self.trainer.is_finite())):
            raise self._diverged("A weight")

    def _diverged(self, what: str) -> BusdataError:
        kept = f"The last good checkpoint is kept in {self.run.folder}. " if self.run.last.exists() else ""
        precision = ", or resume with --set precision=float32" if self.hardware.bfloat16 else ""
        return BusdataError(
            f"{what} was no longer finite by step {self.state.step:,}. {kept}Train again with a --learning-rate "
            f"below {self.settings.learning_rate:g} or with --set clip_norm=1{precision}."
        )
