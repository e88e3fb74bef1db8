"""A run's best model, as a function from frames of any size to masks of that size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from busdata.arrays import Grey, Mask
from busdata.errors import BusdataError
from busdata.media.pixels import resize
from busdata.scoring.run import Run
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.learner import Learner, learner_of

Sweep = tuple[str | None, Iterable[Grey]]  # an organ, and a still or the adjacent frames of one video or volume


class _Window(NamedTuple):
    slices: Grey
    organ: str | None
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Segmenter:
    learner: Learner[Any]
    hardware: Hardware
    batch: int

    @classmethod
    def load(cls, run: Run, hardware: Hardware, micro_batch: int | None = None) -> "Segmenter":
        if micro_batch is not None and micro_batch < 1:
            raise BusdataError(f"--micro-batch must be at least 1, not {micro_batch}.")
        card, checkpoint = run.card, Checkpoint.read(run.best)
        kind = learner_of(card.model)
        with torch.random.fork_rng([]):
            learner = kind(kind.presets[card.preset]().changed(card.settings), card.facts)
        learner.load_state_dict(checkpoint.tensors)
        batch = micro_batch or (32 if hardware.cuda else 4)
        return cls(learner.to(hardware.device).eval(), hardware, batch)

    def masks(self, sweeps: Iterable[Sweep]) -> Iterator[Mask]:
        """One for each frame, in order. It reads only about a batch ahead."""
        windows = chain.from_iterable(self._windows(*sweep) for sweep in sweeps)
        while batch := list(islice(windows, self.batch)):
            images = torch.from_numpy(np.stack([window.slices for window in batch])).to(self.hardware.device)
            with torch.inference_mode(), self.hardware.autocast():
                logits = self.learner.logits(images, [window.organ for window in batch])
            for window, own in zip(batch, logits[:, 0].float().cpu().numpy(), strict=True):
                yield (cv2.resize(own, window.shape[::-1]) > 0).view(np.uint8)

    def _windows(self, organ: str | None, frames: Iterable[Grey]) -> Iterator[_Window]:
        """The first and the last frame stand in for their missing neighbours."""
        size = self.learner.settings.size
        resized = ((resize(frame, (size, size)), frame.shape) for frame in frames)
        before = now = next(resized, None)
        while before and now:
            after = next(resized, None)
            trio = [before[0], now[0], (after or now)[0]]
            yield _Window(np.stack(trio if self.learner.slices == 3 else trio[1:2]), organ, now[1])
            before, now = now, after
