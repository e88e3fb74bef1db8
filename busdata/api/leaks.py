"""Check anybody's split against the files as they are now, and write the nearest clean one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from busdata.arguments import Paths, StrPath, as_paths
from busdata.ingestion.dataset import Assignments
from busdata.report.leaks import render_leaks
from busdata.splits.doubts import Command
from busdata.splits.fix import nearest_clean
from busdata.splits.resolve import find_split
from busdata.splits.stored import SplitSummary, name_of, require_split_name
from busdata.splits.verdict import Verdict
from busdata.store.atomic import write_whole
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.workspace import Workspace, retry_on_damaged_cache


@retry_on_damaged_cache
def leaks(
    split: Paths | SplitSummary,
    *,
    manifests: StrPath = "manifests",
    datasets: Sequence[str] = (),
    round: str | None = None,
    column: Assignments = (),
    fix: str | None = None,
    force: bool = False,
) -> Verdict:
    """Bring the default audit up to date, and look for any link between two parts or folds of a split.

    Args:
        split: The name of one of ours, "official", or the paths of somebody's table, lists, JSON file or folders.
        manifests: The workspace.
        datasets: Those that the split speaks of; by default all.
        round: Check only this one of its rounds or schemes.
        column: The header of a field in the split's tables, such as {"patient": "Hosp No"}; empty if none has it.
        fix: Write the nearest clean split under this name.
        force: Let `fix` replace a different split of that name.
    """
    store = Store(Path(manifests))
    paths = as_paths(name_of(split, manifests))
    command = Command.of("leaks", paths, column, manifests, dataset=datasets, round=round, fix=fix, force=force)
    given = find_split(store, paths, datasets, command)
    if fix is not None:
        require_split_name(store, fix)
    with Workspace.open(manifests, create=True) as workspace:
        resolved = workspace.resolve(given, datasets, round)
        whole, rounds = workspace.judge(resolved)
        if not whole.leaking and fix is not None:
            workspace.require_answers(resolved)
        questions = workspace.questions(resolved) if whole.leaking else ()
        audit, excluded = workspace.audit(), workspace.excluded()
        stored = resolved.stored
        changed = {*stored.changed(audit.samples), *stored.withdrawn(excluded)} if stored else set()
        verdict = Verdict(
            **vars(whole),
            split=resolved.name,
            changed=tuple(sorted(changed)),
            rounds=rounds,
            rejected=len(audit.rejected),
            questions=questions,
            read=resolved.read,
            ingested=resolved.ingested,
            copies=resolved.copies_of(whole.leaking_ids()),
            notes=resolved.notes,
            page=store.root / "leaks.html",
            fix=None,
        )
        if fix is not None and not questions:
            path, inputs = store.path(SPLIT, fix), workspace.digests()
            table, fixed = nearest_clean(resolved, audit.pairs, audit.errors, excluded, inputs, fix, path)
            workspace.save_split(fix, table, force)
            verdict = replace(verdict, fix=fixed)
        write_whole(verdict.page, render_leaks(verdict, resolved.samples, workspace.preview).encode())
    return verdict
