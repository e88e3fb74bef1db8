"""All that scoring needs of the workspace, gathered under its lock so that the slow part can do without."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from busdata.duplicates.groups import lacks_patient, unit_ids
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.sources.tree import Tree
from busdata.splits.staleness import changes
from busdata.store.cache import Cache, mask_key
from busdata.store.key import HASHED
from busdata.store.schemas import SPLIT
from busdata.wording import counted
from busdata_trainers.run import Run
from busdata_trainers.scoring.contamination import Links, absent, remembered, with_memory
from busdata_trainers.scoring.placing import Choice, Placing, place
from busdata_trainers.scoring.selection import default_part, require_present, turns, usable
from busdata_trainers.scoring.summary import EXPOSURES
from busdata_trainers.seen import Seen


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


def plan_runs(runs: Sequence[Run], choice: Choice, cache: Cache) -> Plan:
    """What each run has seen comes from its own record, whatever the split says."""
    card = runs[0].card
    choice = choice if choice.split else _with_own_split(choice, card.split)
    placing = place(choice, cache)
    part = default_part(choice, placing)
    every = turns(choice, placing, part)
    if len({tuple(turn.scored) for turn in every if turn.fold is None}) > 1:
        raise _several_rounds(choice, placing)
    by_fold = {turn.fold: turn.scored for turn in every} if choice.title == card.split else {}
    wanted = [by_fold.get(run.card.fold) or sorted({one for turn in every for one in turn.scored}) for run in runs]
    require_present(choice, placing, ids := set().union(*wanted))
    (kept, left_out), exposures, notes = usable(placing, ids), [], list[str]()
    for run, own in zip(runs, wanted, strict=True):
        seen = Seen.read(run.folder)
        links = with_memory(placing.links, seen, choice.workspace, cache, placing.readings)
        scored = [one for one in own if one in kept]
        found = links.exposure(scored, remembered(seen, "train"), remembered(seen, "val"))
        exposures.append(found.assign(fold=run.card.fold))
        notes += _of_a_run(run, seen, choice, placing)
    if placing.stored and choice.title == card.split and len(runs) > 1:
        folds = placing.stored.rows["fold"].nunique()
        notes += [f"Only {len(runs)} of the split's {folds} folds have a run."] * (len(runs) < folds)
    return _plan(choice, part, placing, links, pd.concat(exposures), cache, left_out, notes)


def plan_predictions(choice: Choice, cache: Cache) -> Plan:
    """The model is taken to have seen the split's train and val parts. There is one prediction for each sample."""
    placing = place(choice, cache)
    part = default_part(choice, placing)
    every = turns(choice, placing, part)
    ids = {one for turn in every for one in turn.scored}
    disjoint, same = sum(len(turn.scored) for turn in every) == len(ids), len({tuple(one.scored) for one in every}) == 1
    if len(placing.rounds) > 1 and not (disjoint or same):
        raise _several_rounds(choice, placing)
    require_present(choice, placing, ids.union(*(turn.train + turn.val for turn in every)))
    kept, left_out = usable(placing, ids)
    found = pd.concat(
        placing.links.exposure([one for one in turn.scored if one in kept], turn.train, turn.val).assign(fold=turn.fold)
        for turn in every
    )
    worst = found.sort_values("seen", key=lambda seen: seen.map(EXPOSURES.index), kind="stable")
    notes = ["The split has no train part, so no sample is known to be seen."] * (not any(one.train for one in every))
    rows = worst.drop_duplicates("sample_id", keep="last")
    return _plan(choice, part, placing, placing.links, rows, cache, left_out, notes)


def _plan(
    choice: Choice,
    part: str,
    placing: Placing,
    links: Links,
    exposures: pd.DataFrame,
    cache: Cache,
    left_out: dict[str, int],
    notes: list[str],
) -> Plan:
    samples = placing.links.samples.assign(unit=unit_ids(placing.links.samples))
    rows = exposures.astype({"fold": "Int64"}).merge(samples).sort_values(["sample_id", "fold"], ignore_index=True)
    groups = pd.factorize(rows["sample_id"].map(links.groups()))[0]
    return Plan(
        choice,
        part,
        rows.assign(split_group=groups, series=rows["unit"].where(rows["unit"] != rows["sample_id"])),
        samples,
        # A tree that has not yet opened its archive can be sent to another process.
        {one.dataset.name: replace(one, tree=Tree(one.tree.root, one.tree.files)) for one in placing.readings},
        {one: cache[mask_key(one)] for one in rows["mask_hash"].unique()},
        left_out,
        tuple(dict.fromkeys([*notes, *_cautions(placing, rows)])),
    )


def _with_own_split(choice: Choice, name: str) -> Choice:
    """A workspace without the run's split offers its datasets whole."""
    known = choice.workspace.require_datasets()
    if name in choice.workspace.names(SPLIT):
        return replace(choice, split=[name])
    if not choice.datasets and choice.part != "all":
        raise BusdataError(
            f"The run's split {name} is not in {choice.workspace.root}. Name its workspace with -m, another split "
            f"with --split, or a whole dataset with --dataset: {', '.join(known)}."
        )
    return choice


def _several_rounds(choice: Choice, placing: Placing) -> BusdataError:
    names = dict.fromkeys(name for one in placing.rounds for name in (one.scheme, one.name) if name)
    return BusdataError(
        f"The rounds of {choice.title} score different samples. Choose --round from {', '.join(names)}."
    )


def _of_a_run(run: Run, seen: Seen, choice: Choice, placing: Placing) -> Iterator[str]:
    if placing.stored and choice.title == run.card.split and placing.stored.digest != run.card.inputs["split"]:
        yield f"This workspace's split {choice.title} is not the one that the model was trained on."
    patients = absent(seen, placing.links.samples)["patient_id"].dropna()
    if patients.str.contains(HASHED).any() and not patients.isin(placing.links.samples["patient_id"]).any():
        yield (
            "The training patients' ids are hashed with their workspace's key, so a new scan of one of them passes "
            "for unseen here. To rule that out, ingest the data into the training workspace and evaluate there."
        )


def _cautions(placing: Placing, rows: pd.DataFrame) -> Iterator[str]:
    if placing.ingested:
        yield f"Ingested into the workspace: {', '.join(placing.ingested)}."
    if placing.stored:
        split, samples = placing.stored.rows, placing.links.samples
        if changed := changes(split[split["sample_id"].isin(rows["sample_id"])], samples)[1]:
            yield f"Changed since the split was made: {counted(len(changed), 'sample')}, such as {changed[0]}."
    if len(placing.audit.rejected):
        yield f"What was seen leaves out {counted(len(placing.audit.rejected), 'detected pair')} that you rejected."
    if anonymous := sorted(rows["dataset"][lacks_patient(rows)].unique()):
        yield f"Patient ids are missing in {', '.join(anonymous)}, so unseen means free of detected duplicates only."
    yield from placing.audit.shared_ids
