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
from busdata_trainers.data.samples import Samples
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.engine.estimate import estimate
from busdata_trainers.engine.hardware import Hardware, open_hardware
from busdata_trainers.engine.loop import Loop
from busdata_trainers.engine.memory import within_free_memory
from busdata_trainers.engine.state import State
from busdata_trainers.engine.trainer import Trainer, seed
from busdata_trainers.fold_data import FoldData, Request
from busdata_trainers.learner import Facts, Learner
from busdata_trainers.outcome import Estimate, Trained, Training

SEEN_BYTES = 30_000  # of a sample's fingerprint in the run, at most
SIDE_BYTES = 2_000_000  # of a run's pictures, tables and logs


def run_training(request: Request, fold: int | str | None, out: Path | None) -> Training:
    settings = request.settings
    folder = out or request.default_folder
    with (
        open_hardware(settings.device, settings.precision) as hardware,
        torch.random.fork_rng([hardware.device] if hardware.cuda else []),
        nullcontext() if hardware.cuda else within_free_memory(),
    ):
        folds, files = _prepare(request, fold, folder, hardware)
        hardware.gather(None)  # the leader has made the run folders
        if request.dry_run:
            return Training(
                folder, hardware.name, folds[0].counts, _notes(folds), (), _estimate(folds, files, hardware)
            )
        for note in _notes(folds) if hardware.leads else ():
            print(note, file=sys.stderr)
        runs = tuple(_train(Run(folder).of_fold(one.fold), one, files, hardware) for one in folds)
        return Training(folder, hardware.name, folds[0].counts, _notes(folds), runs, None)


def _notes(folds: list[FoldData]) -> tuple[str, ...]:
    return tuple(folds[0].facts.get("notes", ()))


@retry_on_damaged_cache
def _prepare(
    request: Request, fold: int | str | None, folder: Path, hardware: Hardware
) -> tuple[list[FoldData], dict[str, FrameFile]]:
    """Everything that needs the workspace, which is then free for other commands."""
    with Workspace.open(request.manifests) as workspace:
        split = workspace.certify(request.split)
        if fold is None and split.folds:
            choice = f"Choose --fold from {split.fold_range}, or --fold all"
            raise BusdataError(f"The split {split.name} has folds. {choice}.")
        wanted = split.choose_folds(fold if isinstance(fold, int) else None)
        folds = [FoldData.of(request, workspace, split, one, Run(folder).of_fold(one)) for one in wanted]
        cards = [_card(one, _outline(one), hardware) for one in folds]
        for card in cards:
            require_compatible(folder, card)
        files: dict[str, FrameFile] = {}
        for one in folds:
            files |= frame_files(workspace, one.rows, request.settings.size)
        if not request.dry_run:
            decode(files, workspace)
            for one, card in zip(folds, cards, strict=True):
                run = Run(folder).of_fold(one.fold)
                if hardware.leads and not run.exists:
                    run.create(card, one.seen, workspace.cache)
    return folds, files


def _outline(one: FoldData) -> Learner[Any]:
    """The model's shapes, without the time and memory that its weights take."""
    with torch.device("meta"):
        return one.request.learner(one.request.settings, one.facts)


def _card(one: FoldData, learner: Learner[Any], hardware: Hardware) -> Card:
    machine = {"device": hardware.name, "processes": hardware.processes, "bfloat16": hardware.bfloat16}
    return one.card(learner.parameter_count(), machine)


def _build(request: Request, facts: Facts, *, new: bool) -> Learner[Any]:
    seed(request.settings.seed)
    learner = request.learner(request.settings, facts)
    if new:
        learner.initialise()
    return learner


def _train(run: Run, one: FoldData, files: dict[str, FrameFile], hardware: Hardware) -> Trained:
    with _alone_in(run, hardware):
        if result := run.card.result:
            Checkpoint.read(run.best)
            return Trained(run.folder, one.fold, resumed_at=result["steps"], **result)
        last = _last_checkpoint(run, hardware)
        # A first attempt may have failed on other weights or on another machine.
        learner = _build(one.request, run.card.facts if last else one.facts, new=not last)
        card = run.card if last else _card(one, learner, hardware)
        if hardware.leads:
            run.write(card)
        train, val = (Samples(one.of_part(part), one.parts[part], files, learner.slices) for part in ("train", "val"))
        loop = Loop(run, Trainer(learner, hardware), train, val)
        if last:
            loop.resume(last)
        del last
        before = loop.state.step
        state = loop.finish()
        best = state.best
        result = {"dice": best["val_dice"], "epoch": best["epoch"], "steps": state.step, "seconds": state.seconds}
        if hardware.leads:
            run.write(replace(card, result=result))
        return Trained(run.folder, one.fold, resumed_at=before, **result)


def _last_checkpoint(run: Run, hardware: Hardware) -> Checkpoint | None:
    """None if the run is to start. It never starts again over a best checkpoint that it might not reach again."""
    last = Checkpoint.read(run.last) if run.last.exists() else None
    if run.best.exists() or (last and State(**last.state).scores):
        best = Checkpoint.read(run.best)
        if not last and best.state["epoch"] > run.card.settings["validate_every"]:
            raise BusdataError(f"{run.last} is missing, so the run cannot resume. Restore it, or name a new --out.")
    if len(set(hardware.gather(last and last.state["step"]))) > 1:
        raise BusdataError(f"The processes see different checkpoints in {run.folder}. Use a folder that all share.")
    return last


@contextmanager
def _alone_in(run: Run, hardware: Hardware) -> Iterator[None]:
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


def _estimate(folds: list[FoldData], files: dict[str, FrameFile], hardware: Hardware) -> Estimate:
    """The first fold stands for all."""
    first, count = folds[0], len(folds)
    trainer = Trainer(_build(first.request, first.facts, new=True), hardware)
    needs = estimate(trainer, first.of_part("train"), len(first.of_part("val")))
    frames = sum(file.length for file in files.values() if not file.exists)
    disk = count * (needs.disk_bytes + SIDE_BYTES + SEEN_BYTES * len(first.seen)) + frames
    return replace(needs, steps=count * needs.steps, hours=count * needs.hours, disk_bytes=disk)
