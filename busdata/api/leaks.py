"""Check anybody's split against the files as they are now, and write the nearest clean one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import fspath
from pathlib import Path

import pandas as pd

from busdata.api.arguments import Paths, StrPath, as_paths
from busdata.api.audit import Audit, bring_up_to_date, recaption_priors
from busdata.api.certified import require_known
from busdata.api.external import Subject, take_listing
from busdata.api.ingest import digests_of, refresh, samples_of
from busdata.api.split import Split, name_of, require_split_name, store_split
from busdata.checks.samples import errors_by_sample
from busdata.errors import BusdataError
from busdata.report.leaks import render_leaks
from busdata.splits.external.reading import Listing, read_listing
from busdata.splits.external.rounds import Round, choose_rounds, official_rounds, with_listed_ids
from busdata.splits.fix import as_one_split, mend
from busdata.splits.leaks import find_leaks, linked_groups
from busdata.splits.listed import with_stored_groups
from busdata.splits.rules import Rules
from busdata.splits.staleness import changes, unwanted_ids, withdrawn
from busdata.splits.stored import split_table
from busdata.splits.verdict import Fix, Verdict, judge
from busdata.store.atomic import write_whole
from busdata.store.cache import Cache, preview_key
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.store.tables import Table

__all__ = ["Verdict", "leaks"]

OFFICIAL = "official"


def leaks(
    split: Paths | Split,
    *,
    manifests: StrPath = "manifests",
    datasets: Sequence[str] = (),
    round: str | None = None,
    fix: str | None = None,
    force: bool = False,
) -> Verdict:
    """Bring the default audit up to date, and look for any link between two parts or folds of a split.

    `split` is the name of one of ours, `official`, or the paths of somebody's table, lists, JSON file or folders.
    `datasets` are those that it speaks of, and `round` chooses one of its rounds or schemes.
    `fix` names the nearest clean split, which is then written; it replaces a different one only under `force`.
    """
    workspace = Store(Path(manifests))
    given = as_paths(name_of(split, manifests))
    title, listing = " ".join(fspath(path) for path in given), find_listing(workspace, given, datasets)
    if fix is not None:
        require_split_name(workspace, fix)

    def work(cache: Cache) -> Verdict:
        stored = None if listing or title == OFFICIAL else workspace.read(SPLIT, title)
        if listing:
            subject = take_listing(workspace, cache, listing, datasets)
        else:
            subject = (
                official_subject(workspace, cache, datasets)
                if stored is None
                else _ours(workspace, cache, title, stored.rows)
            )
        rounds = choose_rounds(subject.rounds, round)
        audit = bring_up_to_date(workspace, cache, subject.readings)
        samples = with_listed_ids(audit.samples, subject.entries, subject.matches)
        if stored is not None:
            samples = with_stored_groups(samples, stored.rows)
        whole, judged = judge(samples, audit.pairs, rounds)
        verdict = Verdict(
            **vars(whole),
            split=title,
            changed=() if stored is None else _changed(stored.rows, audit),
            rounds=judged,
            rejected=len(audit.rejected),
            shared_ids=audit.shared_ids,
            read=listing.read if listing else (),
            ingested=subject.ingested,
            copies=_copies(subject, whole.leaking_ids()),
            page=workspace.root / "leaks.html",
            fix=None
            if fix is None
            else _fix(workspace, audit, samples, subject, rounds, _Wish(title, stored, fix, force)),
        )
        if fix is not None:
            recaption_priors(workspace, cache, audit, fix)
        write_whole(verdict.page, render_leaks(verdict, samples, lambda pixels: cache[preview_key(pixels)]).encode())
        return verdict

    return workspace.with_cache(work)


def find_listing(workspace: Store, given: Sequence[StrPath], datasets: Sequence[str]) -> Listing | None:
    """None for `official` and for a split of ours, whose names come before those of files."""
    ours = workspace.names(SPLIT)
    if given == [OFFICIAL] and OFFICIAL in ours:
        raise BusdataError(
            f"'official' is the publishers' splits, and one of yours too. Rename {workspace.path(SPLIT, OFFICIAL)}."
        )
    if len(given) == 1 and given[0] in ours and datasets:
        raise BusdataError(f"The split {given[0]} names its samples exactly, and is checked whole. Omit --dataset.")
    if len(given) == 1 and given[0] in (OFFICIAL, *ours):
        workspace.require_datasets()
        return None
    missing = [fspath(path) for path in given if not fspath(path) or not Path(path).expanduser().exists()]
    if missing or not given:
        if len(given) == 1 and Path(missing[0]).stem == missing[0]:
            workspace.require_datasets()
        choice = f"Choose from {', '.join([*ours, OFFICIAL])}" if ours else "Make one with busdata split"
        raise BusdataError(
            f"There is no split named {''.join(missing[:1])} in {workspace.root}, and no such file or folder. "
            f"{choice}, or give a path."
        )
    listing = read_listing([Path(path) for path in given])
    if not listing.folders:
        workspace.require_datasets()
    return listing


def _ours(workspace: Store, cache: Cache, name: str, rows: pd.DataFrame) -> Subject:
    readings = refresh(workspace, cache)
    present = rows["sample_id"].isin(samples_of(readings)["sample_id"])
    if gone := rows["sample_id"][~present & (rows["part"] != "excluded")].tolist():
        raise BusdataError(
            f"The split {name} cannot be checked: {len(gone):,} of its samples are gone, such as {gone[0]}. "
            "Restore the files, or make a new split."
        )
    return Subject(readings, [Round("", rows.loc[present, ["sample_id", "part", "fold"]])])


def official_subject(workspace: Store, cache: Cache, datasets: Sequence[str]) -> Subject:
    chosen, readings = require_known(workspace, datasets), refresh(workspace, cache)
    return Subject(readings, official_rounds([reading for reading in readings if reading.dataset.name in chosen]))


def _changed(split: pd.DataFrame, audit: Audit) -> tuple[str, ...]:
    held = withdrawn(split, unwanted_ids(audit.samples, audit.findings))
    return tuple(sorted({*changes(split, audit.samples)[1], *held}))


def _copies(subject: Subject, leaking: set[str]) -> dict[str, list[str]]:
    files = defaultdict(list)
    for path, samples in sorted(subject.copies.items()):
        for sample in leaking.intersection(samples):
            files[sample].append(str(path))
    return dict(sorted(files.items()))


@dataclass(frozen=True)
class _Wish:
    source: str
    stored: Table | None  # the source, if it is one of ours
    name: str
    force: bool


def _fix(
    workspace: Store, audit: Audit, samples: pd.DataFrame, subject: Subject, rounds: list[Round], wish: _Wish
) -> Fix:
    """`samples` are the audit's, with the ids that the split's own table gives."""
    rows, note = as_one_split(rounds)
    errors, unwanted = errors_by_sample(audit.samples, audit.findings), unwanted_ids(audit.samples, audit.findings)
    mended = mend(rows, linked_groups(samples, audit.pairs), errors, unwanted)
    after = find_leaks(samples, audit.pairs, mended.rows)
    if not after.clean:
        raise RuntimeError(f"The fixed split leaks {after.leaking} samples, which is a fault in busdata.")
    inputs = digests_of(subject.readings)
    used = samples["sample_id"].isin(rows["sample_id"][rows["part"] != "excluded"])
    fixed, rules = mended.rows, asdict(Rules(tuple(samples["dataset"][used].unique())))
    if wish.stored is not None:  # its own rules and reasons say what an extension may bring back
        before = wish.stored.rows
        reasons = before[before["part"] == "excluded"].set_index("sample_id")["reason"]
        fixed = fixed.assign(reason=fixed["sample_id"].map(reasons).astype("str").fillna(fixed["reason"]))
        rules = wish.stored.parameters.get("rules", rules)
    parameters = {"fixes": Path(wish.source).name, "rounds": [one.name for one in rounds if one.name], "rules": rules}
    described = audit.samples.assign(listed_group=samples.reindex(columns=["listed_group"])["listed_group"])
    path = store_split(workspace, wish.name, split_table(fixed, described, inputs, parameters), wish.force)
    return Fix(wish.name, path, after.parts, mended.moved, mended.beside_test, mended.faulty, mended.withdrawn, note)
