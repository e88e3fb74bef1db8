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
from busdata_trainers.data.batches import has_lesion
from busdata_trainers.learner import Facts, Learner, Regions, Study, learner_of
from busdata_trainers.settings import Settings

LIBRARIES = ("torch", "numpy", "monai", "transformers")


@dataclass(frozen=True)
class Request:
    """What the user asked `train` for."""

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
        """The settings that differ from the preset's."""
        preset = self.learner.presets[self.preset]().model_dump(mode="json")
        settings = self.settings.model_dump(mode="json")
        return {name: value for name, value in settings.items() if value != preset[name]}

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
    axes: list[str | None]  # with which its datasets of volumes and videos were read

    @classmethod
    def of(cls, request: Request, workspace: Workspace, split: Split, fold: int | None, run: Run) -> "FoldData":
        """Choose the rows of `fold`, and gather the model's facts about them."""

        def regions(threshold: float | None) -> Regions:
            prior, heatmap = workspace.prior(split, request.datasets, fold, keep=not request.dry_run)
            if threshold is None:
                threshold = prior.threshold
            return Regions(threshold, prior.suspicious, Rectangle.around(heatmap > threshold))

        samples = _grouped_samples(workspace, split)
        chosen = samples[samples["dataset"].isin(request.datasets)] if request.datasets else samples
        parts = {}
        for name, part in split.place(chosen).parts(fold).items():
            if name != "test":
                parts[name] = part.assign(part=name)

        annotated = pd.concat(parts.values(), ignore_index=True).query("supervision != 'none'")
        rows = request.learner.choose(request.settings, annotated)
        rows = rows.query("part == 'train' or supervision == 'mask'")
        _require_lesions(rows, fold_title(request.split, fold))

        study = Study(rows, regions, request.shared)
        facts = _recorded_facts(request, run) or request.learner.describe(request.settings, study)
        with_series = set(rows["dataset"][rows["frame_index"].notna()])
        axes = {workspace.readings()[name].dataset.axes for name in with_series}
        seen = _seen_samples(samples, rows)
        return cls(request, fold, parts, rows, seen, split.digest, facts, sorted(axes, key=str))

    def of_part(self, part: str) -> pd.DataFrame:
        return self.rows[self.rows["part"] == part]

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """Count each dataset's samples by their use.

        The `unused` samples of its train and val parts lack the annotation that the model needs.
        """
        uses = self.rows["supervision"].where(self.rows["part"] == "train", "val")
        totals = pd.concat(self.parts.values())["dataset"].value_counts()
        counts = {}
        for name, total in sorted(totals.items()):
            own_uses = uses[self.rows["dataset"] == name]
            own_counts = {use: int((own_uses == use).sum()) for use in ("mask", "box", "val")}
            own_counts["unused"] = total - len(own_uses)
            counts[str(name)] = own_counts
        return counts

    def card(self, parameters: int, hardware: dict[str, Any]) -> Card:
        """The run's record of its settings, inputs and versions."""
        request = self.request
        inputs = {"split": self.split_digest}
        for part in self.parts:
            inputs[part] = rows_digest(self.of_part(part))
        frames = pd.concat(self.parts.values())
        with_neighbours = frames[unit_ids(frames).isin(unit_ids(self.rows))]
        inputs["frames"] = rows_digest(with_neighbours)
        return Card(
            model=request.model,
            preset=request.preset,
            settings=request.settings.model_dump(mode="json"),
            changes=request.changes,
            split=request.split,
            fold=self.fold,
            datasets=list(request.datasets),
            counts=self.counts,
            inputs=inputs,
            facts=self.facts,
            parameters=parameters,
            versions=_versions(),
            hardware=hardware,
            axes=self.axes,
        )


def _recorded_facts(request: Request, run: Run) -> Facts | None:
    """The facts of a run that is under way or finished, which then needs no pretrained files.

    A prior is checked anew each time, and a dry run estimates a run from its start.
    """
    if request.dry_run or not run.exists:
        return None
    card = run.card
    has_begun = run.last.exists() or card.result
    settings = request.settings.model_dump(mode="json", exclude=OF_THE_MACHINE)
    is_same_run = card.model == request.model and settings.items() <= card.settings.items()
    if has_begun and is_same_run and "prior" not in card.facts:
        return card.facts
    return None


def _grouped_samples(workspace: Workspace, split: Split) -> pd.DataFrame:
    """All the workspace's samples, with their `source`, and a `split_group` that the split's own table also joins."""
    samples = workspace.samples().drop(columns=["part", "fold"], errors="ignore")
    sources = {name: reading.dataset.source for name, reading in workspace.readings().items()}
    groups = samples["sample_id"].map(workspace.groups(split))
    return samples.assign(source=samples["dataset"].map(sources), split_group=groups)


def _seen_samples(samples: pd.DataFrame, used: pd.DataFrame) -> pd.DataFrame:
    """The decoded samples that share a split group with a `used` one, each with that one's `part`."""
    parts = used.groupby("split_group")["part"].first()
    linked = samples[samples["split_group"].isin(parts.index) & samples["pixel_hash"].notna()]
    return linked.assign(part=linked["split_group"].map(parts))


def _require_lesions(rows: pd.DataFrame, name: str) -> None:
    """Refuse rows with no lesion's mask to train on, or none to validate on."""
    parts = rows["part"][has_lesion(rows) & (rows["supervision"] == "mask")]
    if not (parts == "train").any():
        raise BusdataError(
            f"The split {name} has no training image with a lesion's mask that this model can use. "
            "Add masks and make a new split, or choose other datasets with --dataset."
        )
    if not (parts == "val").any():
        raise BusdataError(
            f"The split {name} has no validation image with a lesion's mask, and validation alone picks the "
            "checkpoint. Make a split with a larger validation part, such as --ratios 70/15/15."
        )


def _versions() -> dict[str, str]:
    versions = {"busdata": __version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):  # a model may not need it
            versions[library] = version(library)
    return versions
