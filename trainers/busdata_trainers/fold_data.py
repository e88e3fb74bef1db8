"""From a certified split to what one run trains on: its rows, its prior and its card."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import pandas as pd

from busdata import __version__
from busdata.duplicates.groups import unit_ids
from busdata.errors import BusdataError
from busdata.priors.rectangle import Rectangle
from busdata.scoring.run import OF_THE_MACHINE, Card, Run, default_folder
from busdata.splits.split import Split, fold_title, rows_digest
from busdata.workspace import Workspace
from busdata_trainers.data.samples import has_lesion
from busdata_trainers.learner import Facts, Learner, Regions, Study, learner_of
from busdata_trainers.settings import Settings

LIBRARIES = ("torch", "numpy", "monai", "transformers")


@dataclass(frozen=True)
class Request:
    manifests: Path
    model: str
    preset: str
    settings: Settings
    split: str
    datasets: Sequence[str]
    dry_run: bool
    shared: Facts = field(default_factory=dict)  # by the studies of its folds

    @property
    def learner(self) -> type[Learner[Any]]:
        return learner_of(self.model)

    @property
    def changes(self) -> dict[str, Any]:
        preset, own = (one.model_dump(mode="json") for one in (self.learner.presets[self.preset](), self.settings))
        return {name: value for name, value in own.items() if value != preset[name]}

    @property
    def default_folder(self) -> Path:
        return default_folder(self.manifests, self.model, self.split, self.preset, self.changes, self.datasets)


@dataclass(frozen=True)
class FoldData:
    """What one run trains on: a split, or one of its folds."""

    request: Request
    fold: int | None
    parts: dict[str, pd.DataFrame]  # all rows of `train` and `val`, which lend their pixels as neighbours
    rows: pd.DataFrame  # those that the model uses, with their `part`
    seen: pd.DataFrame  # those and all that is linked to them, such as their patients' other scans
    split_digest: str
    facts: Facts
    axes: list[str | None]

    @classmethod
    def of(cls, request: Request, workspace: Workspace, split: Split, fold: int | None, run: Run) -> "FoldData":
        def regions(threshold: float | None) -> Regions:
            prior, heatmap = workspace.prior(split, request.datasets, fold, keep=not request.dry_run)
            threshold = prior.threshold if threshold is None else threshold
            return Regions(threshold, prior.suspicious, Rectangle.around(heatmap > threshold))

        samples = _grouped(workspace, split)
        placed = split.place(samples[samples["dataset"].isin(request.datasets)] if request.datasets else samples)
        parts = {name: rows.assign(part=name) for name, rows in placed.parts(fold).items() if name != "test"}
        offered = pd.concat(parts.values(), ignore_index=True).query("supervision != 'none'")
        rows = request.learner.choose(request.settings, offered).query("part == 'train' or supervision == 'mask'")
        _require_lesions(rows, fold_title(request.split, fold))
        study = Study(rows, regions, request.shared)
        facts = _recorded_facts(request, run) or request.learner.describe(request.settings, study)
        with_series = set(rows["dataset"][rows["frame_index"].notna()])
        axes = {workspace.readings()[name].dataset.axes for name in with_series}
        return cls(request, fold, parts, rows, _seen(samples, rows), split.digest, facts, sorted(axes, key=str))

    def of_part(self, part: str) -> pd.DataFrame:
        return self.rows[self.rows["part"] == part]

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """By dataset. The `unused` samples of its train and val parts lack the annotation that the model needs."""
        use = self.rows["supervision"].where(self.rows["part"] == "train", "val")
        counts = {}
        for name, total in sorted(pd.concat(self.parts.values())["dataset"].value_counts().items()):
            own = use[self.rows["dataset"] == name]
            counts[str(name)] = {kind: int((own == kind).sum()) for kind in ("mask", "box", "val")}
            counts[str(name)]["unused"] = total - len(own)
        return counts

    def card(self, parameters: int, hardware: dict[str, Any]) -> Card:
        request, frames = self.request, pd.concat(self.parts.values())
        inputs = {part: self.of_part(part) for part in self.parts}
        inputs["frames"] = frames[unit_ids(frames).isin(unit_ids(self.rows))]
        return Card(
            model=request.model,
            preset=request.preset,
            settings=request.settings.model_dump(mode="json"),
            changes=request.changes,
            split=request.split,
            fold=self.fold,
            datasets=list(request.datasets),
            counts=self.counts,
            inputs={"split": self.split_digest} | {name: rows_digest(rows) for name, rows in inputs.items()},
            facts=self.facts,
            parameters=parameters,
            versions={"busdata": __version__, "python": platform.python_version()} | _versions(),
            hardware=hardware,
            axes=self.axes,
        )


def _recorded_facts(request: Request, run: Run) -> Facts | None:
    """A run that is under way or finished needs no pretrained files. A prior is checked anew each time.

    A dry run estimates a run from its start.
    """
    if request.dry_run or not run.exists or not (run.last.exists() or run.card.result):
        return None
    card, settings = run.card, request.settings.model_dump(mode="json", exclude=OF_THE_MACHINE)
    same = card.model == request.model and settings.items() <= card.settings.items()
    return card.facts if same and "prior" not in card.facts else None


def _grouped(workspace: Workspace, split: Split) -> pd.DataFrame:
    """All the workspace's samples, with their `source`, and a `split_group` that the split's own table also joins."""
    samples = workspace.samples().drop(columns=["part", "fold"], errors="ignore")
    sources = {name: reading.dataset.source for name, reading in workspace.readings().items()}
    groups = samples["sample_id"].map(workspace.groups(split))
    return samples.assign(source=samples["dataset"].map(sources), split_group=groups)


def _seen(samples: pd.DataFrame, used: pd.DataFrame) -> pd.DataFrame:
    parts = used.groupby("split_group")["part"].first()
    linked = samples[samples["split_group"].isin(parts.index) & samples["pixel_hash"].notna()]
    return linked.assign(part=linked["split_group"].map(parts))


def _require_lesions(rows: pd.DataFrame, name: str) -> None:
    masked = rows["part"][has_lesion(rows) & (rows["supervision"] == "mask")]
    if not (masked == "train").any():
        raise BusdataError(
            f"The split {name} has no training image with a lesion's mask that this model can use. "
            "Add masks and make a new split, or choose other datasets with --dataset."
        )
    if not (masked == "val").any():
        raise BusdataError(
            f"The split {name} has no validation image with a lesion's mask, and validation alone picks the "
            "checkpoint. Make a split with a larger validation part, such as --ratios 70/15/15."
        )


def _versions() -> dict[str, str]:
    found = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):  # a model may not need it
            found[library] = version(library)
    return found
