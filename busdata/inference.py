"""Score runs by segmenting the samples. Several processes share the stills and series."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import TypeVar

import pandas as pd
from busdata_trainers.engine.hardware import Hardware, open_hardware
from busdata_trainers.segmenter import Segmenter, Sweep

from busdata.arrays import Mask
from busdata.errors import BusdataError
from busdata.ingestion.decode import Row, audited_frames
from busdata.ingestion.samples import Reading
from busdata.scoring.evaluation import Evaluation
from busdata.scoring.overlap import Mark, mark
from busdata.scoring.plan import Plan
from busdata.scoring.run import Run
from busdata.scoring.task import Task, conclude

Result = TypeVar("Result")

FRAME = ["unit", "sample_id", "dataset", "path", "frame_index", "pixel_hash", "organ"]


def score_runs(tasks: Sequence[Task], device: str, micro_batch: int | None) -> list[Evaluation]:
    with open_hardware(device) as hardware:
        return [_score(task, hardware, micro_batch) for task in tasks]


def _score(task: Task, hardware: Hardware, micro_batch: int | None) -> Evaluation:
    prepared = _by_the_leader(hardware, lambda: task.prepared)
    if isinstance(prepared, Evaluation):
        return prepared
    plan, inputs, target = prepared
    shares = _by_all(hardware, lambda: [one for run in task.runs for one in _marks(run, plan, hardware, micro_batch)])
    marks = [one for share in shares for one in share]
    return _by_the_leader(hardware, lambda: conclude(plan, marks, task.subject, inputs, target))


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
