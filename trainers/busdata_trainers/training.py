"""Start, resume or estimate the runs of a request."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from busdata.errors import BusdataError
from busdata.frame_cache import FrameFile, decode, frame_files
from busdata.scoring.run import Card, Run, require_compatible
from busdata.store.atomic import unwritable
from busdata.workspace import Workspace, retry_on_damaged_cache
from busdata_trainers.data.batches import Samples
from busdata_trainers.engine.checkpoints import Checkpoint, State
from busdata_trainers.engine.estimate import estimate
from busdata_trainers.engine.hardware import Hardware, open_hardware, within_free_memory
from busdata_trainers.engine.loop import Loop
from busdata_trainers.engine.trainer import Trainer, seed
from busdata_trainers.fold_data import FoldData, Request
from busdata_trainers.learner import Facts, Learner
from busdata_trainers.outcome import Estimate, Trained, Training

SEEN_BYTES = 30_000  # of a sample's fingerprint in the run, at most
SIDE_BYTES = 2_000_000  # of a run's pictures, tables and logs


def run_training(request: Request, fold: int | str | None, out: Path | None) -> Training:
    """Train a run on the split, or one for each chosen fold, into `out`. A dry run only estimates them."""
    settings = request.settings
    folder = out or request.default_folder
    with (
        open_hardware(settings.device, settings.precision) as hardware,
        torch.random.fork_rng([hardware.device] if hardware.cuda else []),
        nullcontext() if hardware.cuda else within_free_memory(),
    ):
        folds, files = _prepare(request, fold, folder, hardware)
        hardware.gather(None)  # the leader has made the run folders
        counts = folds[0].counts
        notes = tuple(folds[0].facts.get("notes", ()))
        if request.dry_run:
            needs = _estimate_folds(folds, files, hardware)
            return Training(folder, hardware.name, counts, notes, runs=(), estimate=needs)

        if hardware.leads:
            for note in notes:
                print(note, file=sys.stderr)
        runs = []
        for data in folds:
            run = Run(folder).of_fold(data.fold)
            with _locked(run, hardware):
                runs.append(_train(run, data, files, hardware))
        return Training(folder, hardware.name, counts, notes, runs=tuple(runs), estimate=None)


@retry_on_damaged_cache
def _prepare(
    request: Request, fold: int | str | None, folder: Path, hardware: Hardware
) -> tuple[list[FoldData], dict[str, FrameFile]]:
    """Certify the split, decode its frames and make the run folders. The workspace is then free for other commands."""
    with Workspace.open(request.manifests) as workspace:
        split = workspace.certify(request.split)
        if fold is None and split.folds:
            choice = f"Choose --fold from {split.fold_range}, or --fold all"
            raise BusdataError(f"The split {split.name} has folds. {choice}.")
        folds = []
        for number in split.choose_folds(fold if isinstance(fold, int) else None):
            folds.append(FoldData.of(request, workspace, split, number, Run(folder).of_fold(number)))

        cards = [_card(data, _build_without_weights(data), hardware) for data in folds]
        for card in cards:
            require_compatible(folder, card)

        files: dict[str, FrameFile] = {}
        for data in folds:
            files |= frame_files(workspace, data.rows, request.settings.size)
        if request.dry_run:
            return folds, files

        decode(files, workspace)
        for data, card in zip(folds, cards, strict=True):
            run = Run(folder).of_fold(data.fold)
            if hardware.leads and not run.exists:
                run.create(card, data.seen, workspace)
    return folds, files


def _train(run: Run, data: FoldData, files: dict[str, FrameFile], hardware: Hardware) -> Trained:
    """Start or resume one run. A finished one is left as it is."""
    finished = run.card.result
    if finished:
        Checkpoint.read(run.best)  # refuses a missing or damaged one
        return Trained(run.folder, data.fold, resumed_at=finished["steps"], **finished)

    last = _last_checkpoint(run, hardware)
    if last:
        card = run.card
        learner = _build(data.request, card.facts, new=False)
    else:  # with a new card, as a first attempt may have failed on other weights or on another machine
        learner = _build(data.request, data.facts, new=True)
        card = _card(data, learner, hardware)
    if hardware.leads:
        run.write(card)

    train = Samples(data.of_part("train"), data.parts["train"], files, learner.slices)
    val = Samples(data.of_part("val"), data.parts["val"], files, learner.slices)
    loop = Loop(run, Trainer(learner, hardware), train, val)
    if last:
        loop.resume(last)
    del last  # frees its tensors
    resumed_at = loop.state.step
    state = loop.train_to_end()

    result: dict[str, Any] = {
        "dice": state.best["val_dice"],
        "epoch": state.best["epoch"],
        "steps": state.step,
        "seconds": state.seconds,
    }
    if hardware.leads:
        run.write(replace(card, result=result))
    return Trained(run.folder, data.fold, resumed_at=resumed_at, **result)


def _last_checkpoint(run: Run, hardware: Hardware) -> Checkpoint | None:
    """The checkpoint to resume from, or None if the run is to start.

    It never starts again over a best checkpoint that it might not reach again.
    """
    last = Checkpoint.read(run.last) if run.last.exists() else None
    if run.best.exists() or (last and State(**last.state).scores):
        best = Checkpoint.read(run.best)
        if not last and best.state["epoch"] > run.card.settings["validate_every"]:
            raise BusdataError(f"{run.last} is missing, so the run cannot resume. Restore it, or name a new --out.")
    steps = hardware.gather(last.state["step"] if last else None)
    if len(set(steps)) > 1:
        raise BusdataError(f"The processes see different checkpoints in {run.folder}. Use a folder that all share.")
    return last


@contextmanager
def _locked(run: Run, hardware: Hardware) -> Iterator[None]:
    """Keep other commands from training into the run's folder."""
    with ExitStack() as stack:
        try:
            if hardware.leads:
                stack.enter_context(FileLock(run.folder / ".lock", timeout=0))
        except Timeout:
            raise BusdataError(
                f"Another command is training {run.folder}. Wait for it, or name another --out."
            ) from None
        except OSError as error:
            raise unwritable(run.folder, error) from error
        yield


def _build(request: Request, facts: Facts, *, new: bool) -> Learner[Any]:
    """Build the model from the run's seed. Only a `new` one loads pretrained weights."""
    seed(request.settings.seed)
    learner = request.learner(request.settings, facts)
    if new:
        learner.initialise()
    return learner


def _build_without_weights(data: FoldData) -> Learner[Any]:
    """Build the model's shapes, without the time and memory that its weights take."""
    with torch.device("meta"):
        return data.request.learner(data.request.settings, data.facts)


def _card(data: FoldData, learner: Learner[Any], hardware: Hardware) -> Card:
    machine = {"device": hardware.name, "processes": hardware.processes, "bfloat16": hardware.bfloat16}
    return data.card(learner.parameter_count(), machine)


def _estimate_folds(folds: list[FoldData], files: dict[str, FrameFile], hardware: Hardware) -> Estimate:
    """Estimate what all the runs need. The first fold stands for all."""
    first = folds[0]
    trainer = Trainer(_build(first.request, first.facts, new=True), hardware)
    one_run = estimate(trainer, first.of_part("train"), len(first.of_part("val")))
    run_bytes = one_run.disk_bytes + SIDE_BYTES + SEEN_BYTES * len(first.seen)
    frame_bytes = sum(file.length for file in files.values() if not file.exists)
    return Estimate(
        steps=len(folds) * one_run.steps,
        hours=len(folds) * one_run.hours,
        disk_bytes=len(folds) * run_bytes + frame_bytes,
        memory_bytes=one_run.memory_bytes,
    )
