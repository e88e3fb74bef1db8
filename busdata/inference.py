"""Score runs by segmenting the samples. Several processes share the stills and series."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import TypeVar

import pandas as pd
from busdata_trainers.engine.hardware import Hardware, open_hardware
from busdata_trainers.segmenter import Segmenter, Sweep

from busdata.arrays import Mask
from busdata.errors import BusdataError
from busdata.ingestion.decode import SampleRow, audited_frames
from busdata.ingestion.samples import Reading
from busdata.scoring.evaluation import Evaluation
from busdata.scoring.overlap import Mark, mark
from busdata.scoring.plan import Plan
from busdata.scoring.run import Run
from busdata.scoring.task import Task, conclude

Result = TypeVar("Result")

FRAME_COLUMNS = ["unit", "sample_id", "dataset", "path", "frame_index", "pixel_hash", "organ"]


def score_runs(tasks: Sequence[Task], device: str, micro_batch: int | None) -> list[Evaluation]:
    """Evaluate each task's runs. Every process returns the same evaluations."""
    with open_hardware(device) as hardware:
        return [_score(task, hardware, micro_batch) for task in tasks]


def _score(task: Task, hardware: Hardware, micro_batch: int | None) -> Evaluation:
    """The leader plans, every process marks its share of the samples, and the leader concludes."""
    prepared = _on_the_leader(hardware, lambda: task.prepared)
    if isinstance(prepared, Evaluation):
        return prepared
    plan, inputs, target = prepared

    def mark_own_share() -> list[Mark]:
        own_marks = []
        for run in task.runs:
            own_marks += _mark_run(run, plan, hardware, micro_batch)
        return own_marks

    shares = _on_every_process(hardware, mark_own_share)
    marks = list(chain.from_iterable(shares))
    return _on_the_leader(hardware, lambda: conclude(plan, marks, task.subject, inputs, target))


def _on_every_process(hardware: Hardware, work: Callable[[], Result]) -> list[Result]:
    """Do `work` and gather the results by rank. One process's refusal ends them all, so that none waits for it."""
    own_outcome: Result | BusdataError
    try:
        own_outcome = work()
    except BusdataError as error:
        own_outcome = error
    results = []
    for outcome in hardware.gather(own_outcome):
        if isinstance(outcome, BusdataError):
            raise outcome
        results.append(outcome)
    return results


def _on_the_leader(hardware: Hardware, work: Callable[[], Result]) -> Result:
    """Let the leader alone do `work`, and give every process its result or its refusal."""
    by_rank = _on_every_process(hardware, lambda: [work()] if hardware.leads else [])
    (result,) = by_rank[0]
    return result


def _mark_run(run: Run, plan: Plan, hardware: Hardware, micro_batch: int | None) -> list[Mark]:
    """Segment this process's share of a run's samples, and mark the masks against the true ones."""
    rows = plan.rows
    if run.card.fold is not None:
        rows = rows[rows["fold"] == run.card.fold]
    unit_lengths = rows["unit"].value_counts(sort=False)
    longest_first = unit_lengths.sort_values(ascending=False, kind="stable").index
    own_units = longest_first[hardware.rank :: hardware.processes]
    rows = rows[rows["unit"].isin(own_units)]
    segmenter = Segmenter.load(run, hardware, micro_batch)
    return mark(_predictions(segmenter, rows, plan), plan.masks, len(rows) if hardware.leads else None)


def _predictions(segmenter: Segmenter, rows: pd.DataFrame, plan: Plan) -> Iterator[tuple[SampleRow, Mask]]:
    """Yield each of `rows` with its predicted mask."""
    scored = dict(zip(rows["sample_id"], rows.itertuples(), strict=True))
    frames = _with_neighbours(rows, plan.samples, reach=segmenter.learner.slices // 2)
    masks = segmenter.masks(_sweeps(frames, plan.readings))
    for frame, mask in zip(frames, masks, strict=True):
        if frame.sample_id in scored:
            yield scored[frame.sample_id], mask


def _with_neighbours(rows: pd.DataFrame, samples: pd.DataFrame, reach: int) -> list[SampleRow]:
    """The frames to segment, in order: `rows`, and those within `reach`. Frames with the same `sweep` are adjacent."""
    wanted: list[tuple[str, int]] = []
    for step in range(-reach, reach + 1):
        wanted.extend(zip(rows["unit"], rows["frame_index"].fillna(0) + step, strict=True))
    is_candidate = samples["unit"].isin(rows["unit"]) & samples["pixel_hash"].notna()
    frames = samples.loc[is_candidate, FRAME_COLUMNS]
    places = pd.MultiIndex.from_frame(frames[["unit", "frame_index"]].fillna({"frame_index": 0}))
    frames = frames[places.isin(wanted)].sort_values(["unit", "frame_index", "path"])

    same_unit = frames["unit"] == frames["unit"].shift()
    follows = same_unit & frames["frame_index"].diff().isin([1])
    return list(frames.assign(sweep=(~follows).cumsum()).itertuples())


def _sweeps(frames: Sequence[SampleRow], readings: Mapping[str, Reading]) -> Iterator[Sweep]:
    decoded = audited_frames(readings, frames)
    for _, group in groupby(frames, lambda frame: frame.sweep):
        adjacent = list(group)
        organ = adjacent[0].organ
        yield organ if pd.notna(organ) else None, islice(decoded, len(adjacent))
