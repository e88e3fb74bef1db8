"""Set the engine's RAT-Net step beside a plain implementation of the same network, on a GPU if there is one.

    python -m benchmarks.ratnet_step [--batch N] [--steps N]

Both train the `paper` preset with the paper's prior on the same phantom slices, each in a process of its own. The plain
one is eager float32 with an explicit attention matrix and plain Adam, and its DataLoader's workers decode PNG slices
and augment them with OpenCV. Memory is the peak that CUDA allocated, or the peak resident size of the training process.
Waiting is the time spent asking for the next batch; on a GPU, which works on meanwhile, that is an upper bound.
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from busdata_trainers.data.batches import Samples
from busdata_trainers.engine.hardware import Hardware, open_hardware
from busdata_trainers.engine.schedule import Epochs
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.learner import Progress, Regions
from busdata_trainers.ratnet.learner import RatNetLearner, losses
from busdata_trainers.ratnet.network import Attention
from busdata_trainers.ratnet.settings import RatNetSettings, paper
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler

import busdata
from busdata.frame_cache import decode, frame_files
from busdata.phantoms.cohort import draw_patient
from busdata.phantoms.files import write_nrrd
from busdata.priors.rectangle import Rectangle
from busdata.workspace import Workspace

VOLUMES, SHAPE = 4, (12, 400, 576)
PRIOR = Regions(0.3, Rectangle(0.25, 0.02, 0.49, 0.98), Rectangle(0.3, 0.23, 0.43, 0.76))  # 0.24×0.96 and 0.13×0.53
MOST_WORKERS = 8

Training = tuple[Iterator[Any], Callable[[Any, int], object]]  # batches, and the step that takes one and its number


class Measured(NamedTuple):
    images_per_second: float
    gigabytes: float
    waiting: float


class Slices(Dataset[tuple[Tensor, Tensor]]):
    def __init__(self, folder: Path, size: int) -> None:
        self.folder, self.size = folder, size

    def __len__(self) -> int:
        return VOLUMES * SHAPE[0]

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        (volume, at), size, rng = divmod(index, SHAPE[0]), (self.size, self.size), np.random.default_rng()
        names = [f"{volume}-{near}" for near in np.clip([at - 1, at, at + 1], 0, SHAPE[0] - 1)]
        files = [self.folder / f"{name}.png" for name in (*names, f"{volume}-{at}-mask")]
        planes = np.dstack([cv2.resize(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), size) for file in files])
        move = cv2.getRotationMatrix2D((self.size / 2,) * 2, rng.uniform(-10, 10), rng.uniform(0.8, 1.2))
        planes = cv2.warpAffine(cv2.flip(planes, 1) if rng.random() < 0.5 else planes, move, size)
        images = cv2.GaussianBlur(planes[..., :3], (9, 9), rng.uniform(0.1, 1.5))
        return torch.tensor(images).permute(2, 0, 1) / 255, torch.tensor(planes[None, ..., 3] > 127).float()


def explicit(attention: Attention, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return (queries * attention.scale @ keys.mT).softmax(-1) @ values


def plain(root: Path, learner: RatNetLearner, hardware: Hardware) -> Training:
    Attention.attend = explicit
    settings, network = learner.settings, learner.network.to(hardware.device)
    optimiser, slices = torch.optim.Adam(network.parameters(), settings.learning_rate), Slices(root, settings.size)
    sampler = RandomSampler(slices, num_samples=settings.batch_size * settings.steps_per_epoch)
    workers = min(MOST_WORKERS, os.cpu_count() or 1)

    def step(batch: list[Tensor], number: int) -> None:
        images, masks = (tensor.to(hardware.device, non_blocking=True) for tensor in batch)
        losses(network(images), masks)["loss"].backward()
        optimiser.step()
        optimiser.zero_grad()

    return iter(DataLoader(slices, settings.batch_size, False, sampler, None, workers, pin_memory=hardware.cuda)), step


def ours(root: Path, learner: RatNetLearner, hardware: Hardware) -> Training:
    settings, trainer = learner.settings, Trainer(learner, hardware)
    with Workspace.open(root / "manifests") as workspace:
        rows = workspace.certify("main").place(workspace.samples()).parts()["train"]
        files = frame_files(workspace, rows, settings.size)
        decode(files, workspace)
    samples = Samples(rows, rows, files, learner.slices)
    batches = samples.batches(Epochs(samples.rows, settings).draw(0))
    return batches, lambda batch, number: trainer.step([batch], Progress(0, 1), number)


def measure(start: Callable[..., Training], root: Path, settings: RatNetSettings, warm_up: int) -> Measured:
    with open_hardware(settings.device, settings.precision) as hardware:
        batches, step = start(root, RatNetLearner(settings, {"prior": asdict(PRIOR)}), hardware)
        for number in range(warm_up):
            step(next(batches), number)
        hardware.synchronise()
        began, waited, timed = time.perf_counter(), 0.0, range(warm_up, settings.steps_per_epoch)
        for number in timed:
            asked, batch = time.perf_counter(), next(batches)
            waited += time.perf_counter() - asked
            step(batch, number)
        hardware.synchronise()
        seconds, resident = time.perf_counter() - began, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak = torch.cuda.max_memory_allocated() if hardware.cuda else resident
    return Measured(len(timed) * settings.batch_size / seconds, peak / 1e9, waited / seconds)


def draw(root: Path) -> None:
    """As volumes for the engine, and as PNG slices for the plain loader."""
    for number in range(VOLUMES):
        volume = draw_patient("benign", SHAPE, np.random.default_rng(number))
        for folder, ending, voxels in (("images", "", volume.voxels), ("masks", "-mask", volume.mask * np.uint8(255))):
            write_nrrd(root / "volumes" / folder / f"case_{number}.nrrd", voxels)
            for at, frame in enumerate(voxels):
                cv2.imwrite(str(root / f"{number}-{at}{ending}.png"), frame)
    busdata.audit(root / "volumes", manifests=root / "manifests")
    busdata.split("main", ratios="75/25", manifests=root / "manifests")


def main() -> None:
    with open_hardware(precision="auto") as hardware:
        batch, warm_up, steps = (8, 10, 100) if hardware.cuda else (2, 1, 4)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--steps", type=int, default=steps)
    given, found = parser.parse_args(), {}
    settings = paper().changed({"batch_size": given.batch, "steps_per_epoch": warm_up + given.steps})
    with tempfile.TemporaryDirectory() as folder:
        draw(Path(folder))
        for start in (plain, ours):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                found[start.__name__] = process.submit(measure, start, Path(folder), settings, warm_up).result()
    precision = "bfloat16" if hardware.bfloat16 else "float32"
    print(
        f"{hardware.name}, {torch.get_num_threads()} threads, ours in {precision}; {given.steps} steps of {given.batch}"
    )
    for name, one in found.items():
        print(f"{name:6}{one.images_per_second:8.2f} images/s{one.gigabytes:7.2f} GB{one.waiting:8.2%} waiting on data")
    speed, memory, _ = np.divide(found["ours"], found["plain"])
    print(f"Ours has {speed:.2f}× the images per second, in {memory:.2f}× the memory.")


if __name__ == "__main__":
    main()
