"""All that scoring needs of the workspace, gathered under its lock so that the slow part can do without."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from busdata.auditing import Audit
from busdata.duplicates.groups import lacks_patient, unit_ids
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.scoring.contamination import Links, absent, remembered, training_key, with_memory
from busdata.scoring.metrics import EXPOSURES
from busdata.scoring.run import Run, Seen
from busdata.scoring.selection import Choice, default_part, require_present, resolve, turns, usable
from busdata.sources.tree import Tree
from busdata.splits.split import Resolved, round_names
from busdata.store.key import HASHED
from busdata.store.schemas import SPLIT
from busdata.wording import counted
from busdata.workspace import Workspace, retry_on_damaged_cache


@dataclass(frozen=True)
class Plan:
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
    """What each run has seen comes from its own record, whatever the split says."""
    card = runs[0].card
    choice = choice if choice.split else _with_own_split(choice, card.split)
    with Workspace.open(choice.store.root, create=True) as workspace:
        split, audit = resolve(choice, workspace), workspace.audit()
        part = default_part(choice, split)
        every = turns(choice, split, part)
        if len({tuple(turn.scored) for turn in every if turn.fold is None}) > 1:
            raise _several_rounds(split)
        by_fold = {turn.fold: turn.scored for turn in every} if split.name == card.split else {}
        ids = {one for turn in every for one in turn.scored}
        wanted = [by_fold.get(run.card.fold) or sorted(ids) for run in runs]
        ids = set().union(*wanted)
        require_present(split, ids)
        kept, left_out = usable(split.samples, audit.errors, ids)
        exposures, notes = [], list[str]()
        for run, own in zip(runs, wanted, strict=True):
            seen = Seen.read(run.folder)
            links = with_memory(Links(split.samples, audit.pairs), seen, workspace)
            scored = [one for one in own if one in kept]
            found = links.exposure(scored, remembered(seen, "train"), remembered(seen, "val"))
            exposures.append(found.assign(fold=run.card.fold))
            notes += _of_a_run(run, seen, split)
        if split.stored and split.name == card.split and 1 < len(runs) < len(split.stored.folds):
            notes.append(f"Only {len(runs)} of the split's {len(split.stored.folds)} folds have a run.")
        return _plan(workspace, choice, part, split, links, pd.concat(exposures), left_out, notes)


@retry_on_damaged_cache
def plan_predictions(choice: Choice) -> Plan:
    """The model is taken to have seen the split's train and val parts. There is one prediction for each sample."""
    with Workspace.open(choice.store.root, create=True) as workspace:
        split, audit = resolve(choice, workspace), workspace.audit()
        part = default_part(choice, split)
        every = turns(choice, split, part)
        ids = {one for turn in every for one in turn.scored}
        disjoint = sum(len(turn.scored) for turn in every) == len(ids)
        same = len({tuple(turn.scored) for turn in every}) == 1
        if len(split.rounds) > 1 and not (disjoint or same):
            raise _several_rounds(split)
        require_present(split, ids.union(*(turn.train + turn.val for turn in every)))
        kept, left_out = usable(split.samples, audit.errors, ids)
        links = Links(split.samples, audit.pairs)
        found = pd.concat(
            links.exposure([one for one in turn.scored if one in kept], turn.train, turn.val).assign(fold=turn.fold)
            for turn in every
        )
        worst = found.sort_values("seen", key=lambda seen: seen.map(EXPOSURES.index), kind="stable")
        notes = []
        if not any(turn.train for turn in every):
            notes.append("The split has no train part, so no sample is known to be seen.")
        rows = worst.drop_duplicates("sample_id", keep="last")
        return _plan(workspace, choice, part, split, links, rows, left_out, notes)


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
    return Plan(
        choice,
        part,
        rows.assign(split_group=groups, series=rows["unit"].where(rows["unit"] != rows["sample_id"])),
        samples,
        # A tree that has not yet opened its archive can be sent to another process.
        {
            name: replace(one, tree=Tree(one.tree.root, one.tree.files), records=())
            for name, one in workspace.readings().items()
        },
        workspace.masks(rows),
        left_out,
        tuple(dict.fromkeys([*notes, *_cautions(split, workspace.audit(), rows)])),
    )


def _with_own_split(choice: Choice, name: str) -> Choice:
    """A workspace without the run's split offers its datasets whole."""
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


def _of_a_run(run: Run, seen: Seen, split: Resolved) -> Iterator[str]:
    if split.stored and split.name == run.card.split and split.stored.digest != run.card.inputs["split"]:
        yield f"This workspace's split {split.name} is not the one that the model was trained on."
    patients = absent(seen, split.samples)["patient_id"].dropna()
    is_elsewhere = patients.str.contains(HASHED).any() and not patients.isin(split.samples["patient_id"]).any()
    if is_elsewhere and training_key(seen) is None:
        yield (
            "The training patients' ids are hashed with their workspace's key, so a new scan of one of them passes "
            "for unseen here. To rule that out, put the run back into that workspace's folder."
        )


def _cautions(split: Resolved, audit: Audit, rows: pd.DataFrame) -> Iterator[str]:
    yield from split.notes
    if split.ingested:
        yield f"Ingested into the workspace: {', '.join(split.ingested)}."
    changed = split.stored.among(rows).changed(split.samples) if split.stored else []
    if changed:
        yield f"Changed since the split was made: {counted(len(changed), 'sample')}, such as {changed[0]}."
    if len(audit.rejected):
        yield f"What was seen leaves out {counted(len(audit.rejected), 'detected pair')} that you rejected."
    if anonymous := sorted(rows["dataset"][lacks_patient(rows)].unique()):
        yield f"Patient ids are missing in {', '.join(anonymous)}, so unseen means free of detected duplicates only."
