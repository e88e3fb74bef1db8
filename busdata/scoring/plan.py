"""All that scoring needs of the workspace, gathered under its lock so that the slow part can do without."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from busdata.auditing import Audit
from busdata.duplicates.groups import lacks_patient, unit_ids
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.scoring.contamination import Links, absent, run_sample_ids, training_key, with_run_samples
from busdata.scoring.metrics import EXPOSURES
from busdata.scoring.run import Run, Seen
from busdata.scoring.selection import Choice, ModelParts, default_part, model_parts, require_present, resolve, usable
from busdata.sources.tree import Tree
from busdata.splits.split import Resolved, round_names
from busdata.store.key import HASHED
from busdata.store.schemas import SPLIT
from busdata.wording import counted
from busdata.workspace import Workspace, retry_on_damaged_cache


@dataclass(frozen=True)
class Plan:
    """The samples to score, what the model has seen of them, and their true masks."""

    choice: Choice
    part: str
    rows: pd.DataFrame  # the samples to score, with their `fold`, `split_group`, `seen`, `route` and `partner`
    samples: pd.DataFrame  # all the workspace's. Both tables have each one's `unit`
    readings: dict[str, Reading]
    masks: dict[str, bytes]  # by their hashes
    left_out: dict[str, int]
    notes: tuple[str, ...]


@retry_on_damaged_cache
def plan_runs(runs: Sequence[Run], choice: Choice) -> Plan:
    """Plan the scoring of a run, or of its folds. What each has seen is in its own record, whatever the split."""
    card = runs[0].card
    if not choice.split:
        choice = _with_own_split(choice, card.split)
    with Workspace.open(choice.store.root, create=True) as workspace:
        split = resolve(choice, workspace)
        audit = workspace.audit()
        part = default_part(choice, split)
        models = model_parts(choice, split, part)
        if len({tuple(model.scored) for model in models if model.fold is None}) > 1:
            raise _several_rounds(split)
        is_own_split = split.name == card.split
        by_fold = {model.fold: model.scored for model in models} if is_own_split else {}
        all_scored = sorted(_scored_by_any(models))
        wanted = [by_fold.get(run.card.fold) or all_scored for run in runs]
        ids: set[str] = set().union(*wanted)
        require_present(split, ids)
        kept, left_out = usable(split.samples, audit.errors, ids)
        exposures = []
        notes: list[str] = []
        for run, own in zip(runs, wanted, strict=True):
            seen = Seen.read(run.folder)
            links = with_run_samples(Links(split.samples, audit.pairs), seen, workspace)
            scored = [sample for sample in own if sample in kept]
            exposure = links.exposure(scored, run_sample_ids(seen, "train"), run_sample_ids(seen, "val"))
            exposures.append(exposure.assign(fold=run.card.fold))
            notes += _notes_on_run(run, seen, split)
        if split.stored and is_own_split and 1 < len(runs) < len(split.stored.folds):
            notes.append(f"Only {len(runs)} of the split's {len(split.stored.folds)} folds have a run.")
        return _plan(workspace, choice, part, split, links, pd.concat(exposures), left_out, notes)


@retry_on_damaged_cache
def plan_predictions(choice: Choice) -> Plan:
    """Plan the scoring of one prediction for each sample, by a model that has seen the split's train and val parts."""
    with Workspace.open(choice.store.root, create=True) as workspace:
        split = resolve(choice, workspace)
        audit = workspace.audit()
        part = default_part(choice, split)
        models = model_parts(choice, split, part)
        ids = _scored_by_any(models)
        are_disjoint = sum(len(model.scored) for model in models) == len(ids)
        are_the_same = len({tuple(model.scored) for model in models}) == 1
        if len(split.rounds) > 1 and not (are_disjoint or are_the_same):
            raise _several_rounds(split)
        require_present(split, ids.union(*(model.train + model.val for model in models)))
        kept, left_out = usable(split.samples, audit.errors, ids)
        links = Links(split.samples, audit.pairs)
        exposures = []
        for model in models:
            scored = [sample for sample in model.scored if sample in kept]
            exposures.append(links.exposure(scored, model.train, model.val).assign(fold=model.fold))
        worst_last = pd.concat(exposures).sort_values("seen", key=lambda seen: seen.map(EXPOSURES.index), kind="stable")
        notes = []
        if not any(model.train for model in models):
            notes.append("The split has no train part, so no sample is known to be seen.")
        rows = worst_last.drop_duplicates("sample_id", keep="last")
        return _plan(workspace, choice, part, split, links, rows, left_out, notes)


def _scored_by_any(models: Sequence[ModelParts]) -> set[str]:
    return set().union(*(model.scored for model in models))


def _plan(
    workspace: Workspace,
    choice: Choice,
    part: str,
    split: Resolved,
    links: Links,
    exposures: pd.DataFrame,
    left_out: dict[str, int],
    notes: list[str],
) -> Plan:
    workspace.require_answers(split)  # or a sample could pass for unseen
    samples = split.samples.assign(unit=unit_ids(split.samples))
    rows = exposures.astype({"fold": "Int64"}).merge(samples).sort_values(["sample_id", "fold"], ignore_index=True)
    groups = pd.factorize(rows["sample_id"].map(links.groups()))[0]
    rows = rows.assign(split_group=groups, series=rows["unit"].where(rows["unit"] != rows["sample_id"]))
    readings = {}
    for name, reading in workspace.readings().items():
        # A tree that has not yet opened its archive can be sent to another process.
        readings[name] = replace(reading, tree=Tree(reading.tree.root, reading.tree.files), records=())
    all_notes = dict.fromkeys([*notes, *_cautions(split, workspace.audit(), rows)])
    return Plan(choice, part, rows, samples, readings, workspace.masks(rows), left_out, tuple(all_notes))


def _with_own_split(choice: Choice, name: str) -> Choice:
    """Choose the run's own split. A workspace without it offers its datasets whole."""
    known = choice.store.require_datasets()
    if name in choice.store.names(SPLIT):
        return replace(choice, split=[name])
    if not choice.datasets and choice.part != "all":
        raise BusdataError(
            f"The run's split {name} is not in {choice.store.root}. Name its workspace with -m, another split "
            f"with --split, or a whole dataset with --dataset: {', '.join(known)}."
        )
    return choice


def _several_rounds(split: Resolved) -> BusdataError:
    return BusdataError(
        f"The rounds of {split.name} score different samples. Choose --round from {round_names(split.rounds)}."
    )


def _notes_on_run(run: Run, seen: Seen, split: Resolved) -> Iterator[str]:
    if split.stored and split.name == run.card.split and split.stored.digest != run.card.inputs["split"]:
        yield f"This workspace's split {split.name} is not the one that the model was trained on."
    ids, here = _patients_or_series(absent(seen, split.samples)), _patients_or_series(split.samples)
    is_elsewhere = ids.str.contains(HASHED).any() and not ids.isin(here).any()
    if is_elsewhere and training_key(seen) is None:
        yield (
            "The training patients' ids are hashed with their workspace's key, so a new scan of one of them passes "
            "for unseen here. To rule that out, put the run back into that workspace's folder."
        )


def _patients_or_series(samples: pd.DataFrame) -> "pd.Series[str]":
    return samples["patient_id"].fillna(samples["series_id"]).dropna()


def _cautions(split: Resolved, audit: Audit, rows: pd.DataFrame) -> Iterator[str]:
    yield from split.notes
    if split.ingested:
        yield f"Ingested into the workspace: {', '.join(split.ingested)}."
    changed = split.stored.among(rows).changed(split.samples) if split.stored else []
    if changed:
        yield f"Changed since the split was made: {counted(len(changed), 'sample')}, such as {changed[0]}."
    if len(audit.rejected):
        yield f"What was seen leaves out {counted(len(audit.rejected), 'detected pair')} that you rejected."
    anonymous = sorted(rows["dataset"][lacks_patient(rows)].unique())
    if anonymous:
        yield f"Patient ids are missing in {', '.join(anonymous)}, so unseen means free of detected duplicates only."
