"""A workspace's runs and evaluations. They are the trainers', which only the command line may join to the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from busdata_trainers.extra import MissingExtra, train_extra

from busdata.duplicates.fingerprint import EDITION
from busdata.errors import BusdataError
from busdata.scoring.evaluation import SUMMARY, Evaluation
from busdata.scoring.run import CARD, FINGERPRINTS, Card, Run, Seen
from busdata.store.cache import open_cache
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.store.scratch import scratch
from busdata.survey import Artefact, Status


def with_runs(status: Status, *, rehash: bool) -> Status:
    """Checkpoints and fingerprints are large, and are read only to `rehash` them."""
    workspace = Store(status.workspace)
    splits = {one.name: one.state for one in status.artefacts if one.kind == "split"}
    found = [_survey(workspace, run, splits, rehash) for run in _stored_runs(workspace)]
    found += _damaged_evaluations(workspace)
    intact = all(one.state != "damaged" for one in found)
    return replace(status, artefacts=(*status.artefacts, *found), ok=status.ok and intact)


def _stored_runs(workspace: Store) -> list[Run]:
    """One that has lost its card is known by its weights."""
    root = workspace.root / "runs"
    folders = {path.parent for pattern in (CARD, "*.safetensors") for path in root.rglob(pattern)}
    return [Run(one) for one in sorted(folders) if not any(part[0] == "." for part in one.relative_to(root).parts)]


def _survey(workspace: Store, run: Run, splits: Mapping[str, str], rehash: bool) -> Artefact:
    name = str(run.folder)
    try:
        card, seen = run.card, Seen.read(run.folder)
        for path in [run.folder / FINGERPRINTS] + [run.best] * bool(card.result):
            if not path.exists():
                raise BusdataError(f"{path} is missing. Restore it from a backup, or train into a new folder.")
        unchecked = _rehash(workspace, run, seen) if rehash else ""
    except BusdataError as error:
        return Artefact("run", name, "damaged", str(error))
    if stale := _staleness(workspace, card, splits):
        return Artefact("run", name, "stale", stale + unchecked)
    if not card.result:
        return Artefact("run", name, "partial", f"It has not finished. Its train command resumes it.{unchecked}")
    best = f"Best validation Dice {card.result['dice']:.3f}, at epoch {card.result['epoch']}."
    return Artefact("run", name, "current", best + unchecked)


def _staleness(workspace: Store, card: Card, splits: Mapping[str, str]) -> str | None:
    if splits.get(card.split, "damaged") == "damaged":
        cause = "is gone or damaged"
    elif workspace.read(SPLIT, card.split).digest != card.inputs["split"]:
        cause = "has been replaced since"
    elif splits[card.split] == "stale":
        cause = "is stale"
    else:
        return None
    return f"Its split {card.split} {cause}. The run still predicts, and knows what it has seen."


def _rehash(workspace: Store, run: Run, seen: Seen) -> str:
    """Raises on damage, and returns a sentence for whatever it could not check."""
    unchecked = ""
    if seen.table.parameters["revision"] == EDITION:
        with scratch(workspace.root) as folder, open_cache(folder) as cache:
            seen.lend(set(seen.table.rows.dropna(subset="fingerprint_hash")["pixel_hash"]), cache)
    else:
        unchecked = " Its fingerprints are another version's, and were not checked."
    try:
        with train_extra():
            from busdata_trainers.engine.checkpoints import Checkpoint
    except MissingExtra:
        return f"{unchecked} Its checkpoints were not checked, which needs the train extra."
    for path in filter(Path.exists, (run.best, run.last)):
        Checkpoint.read(path)
    return unchecked


def _damaged_evaluations(workspace: Store) -> Iterator[Artefact]:
    for pattern in ("evaluations", "runs/**/evaluations"):
        for path in sorted(workspace.root.glob(f"{pattern}/[!.]*/{SUMMARY}")):
            try:
                Evaluation.read(path.parent)
            except BusdataError as error:
                yield Artefact("evaluation", str(path.parent), "damaged", str(error))
