"""Score runs by segmenting the samples. Several processes share the stills and series."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

import busdata
from busdata.arrays import Mask
from busdata.errors import BusdataError
from busdata.ingestion.again import Row, audited_frames
from busdata.ingestion.samples import Reading
from busdata.store.digests import value_digest
from busdata_trainers.engine.checkpoints import require_checkpoint
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.run import Run
from busdata_trainers.scoring.conclusion import EVALUATIONS, conclude, folder_in_workspace, folder_name, samples_digest
from busdata_trainers.scoring.evaluation import Evaluation, Subject, is_writable, require_writable
from busdata_trainers.scoring.marking import Mark, mark
from busdata_trainers.scoring.placing import Choice
from busdata_trainers.scoring.plan import Plan, plan_runs
from busdata_trainers.segmenter import Segmenter, Sweep
from busdata_trainers.settings import OF_THE_MACHINE

Result = TypeVar("Result")

FRAME = ["unit", "sample_id", "dataset", "path", "frame_index", "pixel_hash", "organ"]


def score_runs(
    folder: Path,
    runs: Sequence[Run],
    choice: Choice,
    hardware: Hardware,
    micro_batch: int | None,
    out: Path | None = None,
    reuse: bool = False,
) -> Evaluation:
    """With `reuse`, a stored evaluation of the same checkpoints on the same samples stands.

    A new one of a read-only run then goes into the workspace.
    """
    subject = _subject(folder, runs)

    def prepare() -> Evaluation | tuple[Plan, dict[str, str], Path]:
        model = value_digest([busdata.__version__, *(_file_digest(run.best) for run in runs)])
        plan = choice.workspace.with_cache(lambda cache: plan_runs(runs, choice, cache))
        plan = replace(plan, notes=(*plan.notes, *(note for run in runs for note in run.caveats)))
        inputs = {"model": model, "samples": samples_digest(plan)}
        usual, spare = folder / EVALUATIONS / folder_name(plan), folder_in_workspace(plan, subject)
        for place in (usual, spare) if reuse else ():
            with suppress(BusdataError):
                if (stored := Evaluation.read(place)).inputs == inputs:
                    return replace(stored, subject=subject)
        require_writable(target := out or (spare if reuse and not is_writable(usual) else usual))
        return plan, inputs, target

    prepared = _by_the_leader(hardware, prepare)
    if isinstance(prepared, Evaluation):
        return prepared
    plan, inputs, target = prepared
    shares = _by_all(hardware, lambda: [one for run in runs for one in _marks(run, plan, hardware, micro_batch)])
    marks = [one for share in shares for one in share]
    return _by_the_leader(hardware, lambda: conclude(plan, marks, subject, inputs, target))


def _by_all(hardware: Hardware, work: Callable[[], Result]) -> list[Result]:
    """One process's refusal ends them all, so that none waits for it."""
    outcome: Result | BusdataError
    try:
        outcome = work()
    except BusdataError as error:
        outcome = error
    results = []
    for one in hardware.gather(outcome):
        if isinstance(one, BusdataError):
            raise one
        results.append(one)
    return results


def _by_the_leader(hardware: Hardware, work: Callable[[], Result]) -> Result:
    return _by_all(hardware, lambda: [work()] if hardware.leads else [])[0][0]


def _subject(folder: Path, runs: Sequence[Run]) -> Subject:
    card, folds = runs[0].card, [run.card.fold for run in runs if run.card.fold is not None]
    settings: dict[str, Any] = {"model": card.model, "preset": card.preset, "split": card.split, "folds": folds}
    settings["finished"] = all(run.card.result for run in runs)
    settings |= {"datasets": sorted(name for name, own in card.counts.items() if own["mask"] + own["box"])}
    settings |= {name: value for name, value in card.effective.items() if name not in OF_THE_MACHINE}
    path = folder.resolve()
    name = f"{path.parent.name}/{path.name}" if path.name == f"fold-{card.fold}" else path.name
    return Subject(name, str(path), settings, card.parameters)


def _file_digest(path: Path) -> str:
    require_checkpoint(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BusdataError(f"Cannot read {path}: {error.strerror}. Restore it from a backup.") from error


def _marks(run: Run, plan: Plan, hardware: Hardware, micro_batch: int | None) -> list[Mark]:
    rows = plan.rows if run.card.fold is None else plan.rows[plan.rows["fold"] == run.card.fold]
    longest_first = rows["unit"].value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    rows = rows[rows["unit"].isin(longest_first[hardware.rank :: hardware.processes])]
    segmenter = Segmenter.load(run, hardware, micro_batch)
    return mark(_predictions(segmenter, rows, plan), plan.masks, len(rows) if hardware.leads else None)


def _predictions(segmenter: Segmenter, rows: pd.DataFrame, plan: Plan) -> Iterator[tuple[Row, Mask]]:
    scored = dict(zip(rows["sample_id"], rows.itertuples(), strict=True))
    frames = _with_neighbours(rows, plan.samples, reach=segmenter.learner.slices // 2)
    for frame, mask in zip(frames, segmenter.masks(_sweeps(frames, plan.readings)), strict=True):
        if frame.sample_id in scored:
            yield scored[frame.sample_id], mask


def _with_neighbours(rows: pd.DataFrame, samples: pd.DataFrame, reach: int) -> list[Row]:
    """The frames to segment, in order. Those with the same `sweep` are adjacent."""
    frames = samples.loc[samples["unit"].isin(rows["unit"]) & samples["pixel_hash"].notna(), FRAME]
    places = pd.MultiIndex.from_frame(frames[["unit", "frame_index"]].fillna({"frame_index": 0}))
    own = rows["frame_index"].fillna(0)
    near = [place for step in range(-reach, reach + 1) for place in zip(rows["unit"], own + step, strict=True)]
    frames = frames[places.isin(near)].sort_values(["unit", "frame_index", "path"])
    follows = (frames["unit"] == frames["unit"].shift()) & frames["frame_index"].diff().isin([1])
    return list(frames.assign(sweep=(~follows).cumsum()).itertuples())


def _sweeps(frames: Sequence[Row], readings: Mapping[str, Reading]) -> Iterator[Sweep]:
    decoded = audited_frames(readings, frames)
    for _, adjacent in groupby(frames, lambda frame: frame.sweep):
        first, *others = adjacent
        yield first.organ if pd.notna(first.organ) else None, islice(decoded, 1 + len(others))
