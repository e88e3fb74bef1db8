"""A run's best model, as a function from frames of any size to masks of that size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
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


class _Resized(NamedTuple):
    pixels: Grey
    shape: tuple[int, ...]  # that it had before


class _Window(NamedTuple):
    """One frame as the model takes it."""

    slices: Grey
    organ: str | None
    shape: tuple[int, ...]  # of the frame before it was resized


@dataclass(frozen=True)
class Segmenter:
    """Segments frames, `batch` at a time."""

    learner: Learner[Any]
    hardware: Hardware
    batch: int

    @classmethod
    def load(cls, run: Run, hardware: Hardware, micro_batch: int | None = None) -> "Segmenter":
        if micro_batch is not None and micro_batch < 1:
            raise BusdataError(f"--micro-batch must be at least 1, not {micro_batch}.")
        card = run.card
        checkpoint = Checkpoint.read(run.best)
        learner_class = learner_of(card.model)
        preset = learner_class.presets[card.preset]()
        with torch.random.fork_rng([]):
            learner = learner_class(preset.changed(card.settings), card.facts)
        learner.load_state_dict(checkpoint.tensors)
        batch = micro_batch or (32 if hardware.cuda else 4)
        return cls(learner.to(hardware.device).eval(), hardware, batch)

    def masks(self, sweeps: Iterable[Sweep]) -> Iterator[Mask]:
        """Yield a mask for each frame, in order. It reads only about a batch ahead."""
        windows = self._windows(sweeps)
        while batch := list(islice(windows, self.batch)):
            slices = np.stack([window.slices for window in batch])
            organs = [window.organ for window in batch]
            images = torch.from_numpy(slices).to(self.hardware.device)
            with torch.inference_mode(), self.hardware.autocast():
                logits = self.learner.logits(images, organs)
            planes = logits[:, 0].float().cpu().numpy()
            for window, plane in zip(batch, planes, strict=True):
                height, width = window.shape
                lesion = cv2.resize(plane, (width, height)) > 0
                yield lesion.view(np.uint8)

    def _windows(self, sweeps: Iterable[Sweep]) -> Iterator[_Window]:
        """Yield each frame between its neighbours. A sweep's first and last stand in for their missing ones."""
        size = self.learner.settings.size
        for organ, frames in sweeps:
            resized = (_Resized(resize(frame, (size, size)), frame.shape) for frame in frames)
            previous = current = next(resized, None)
            while previous and current:
                following = next(resized, None)
                if self.learner.slices == 3:
                    slices = [previous.pixels, current.pixels, (following or current).pixels]
                else:
                    slices = [current.pixels]
                yield _Window(np.stack(slices), organ, current.shape)
                previous, current = current, following
