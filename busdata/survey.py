"""What a workspace holds, what is stale, and what is damaged. Nothing here changes a table."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NoReturn

import pandas as pd
from busdata_trainers.extra import MissingExtra, train_extra

from busdata.auditing import AUDIT_TABLES, AuditTables, stored_audit
from busdata.checks.samples import samples_with
from busdata.decisions.curation import Curation, curate
from busdata.decisions.pairs import binding_and_rejected
from busdata.errors import BusdataError
from busdata.findings import EXCLUDED_COPY
from busdata.ingestion.ids import ID_COLUMNS
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import StoredDatasets, samples_of
from busdata.parallel import ClusterError
from busdata.priors.stored import DamagedPrior, stored_priors, why_stale
from busdata.scoring.run import CARD, FINGERPRINTS, Card, Run, Seen
from busdata.splits.leaks import find_leaks
from busdata.splits.split import Split
from busdata.store.atomic import scratch
from busdata.store.cache import Cache, open_cache
from busdata.store.folder import Store, damaged_renamed
from busdata.store.key import DamagedKey, read_key
from busdata.store.schemas import OFFICIAL, PAIRS, SAMPLES, SPLIT, Schema
from busdata.store.tables import DamagedTable, Table
from busdata.wording import counted, counts

State = Literal["current", "stale", "partial", "missing", "damaged"]


@dataclass(frozen=True)
class Artefact:
    kind: str
    name: str
    state: State
    detail: str


@dataclass(frozen=True)
class Status:
    workspace: Path
    artefacts: tuple[Artefact, ...]
    ok: bool  # nothing is damaged, and every dataset's files are as they were ingested

    def __bool__(self) -> NoReturn:
        raise TypeError("A status is neither true nor false. Test its .ok, as in: assert verify(...).ok")


def survey(store: Store, cache: Cache) -> Status:
    """The caller holds the lock."""
    stored = StoredDatasets(store, cache)
    surveyed = [_dataset(store, stored, name) for name in store.names(SAMPLES)]
    datasets, readings = [artefact for artefact, _ in surveyed], [reading for _, reading in surveyed if reading]
    try:
        curation = curate(store, readings)
    except BusdataError as error:
        samples, excluded, blind = samples_of(readings), set[str](), set[str]()
        audit, tables = Artefact("audit", "audit", "damaged", str(error)), None
    else:
        samples, excluded = curation.samples, curation.excluded()
        blind = curation.blind()
        try:
            tables = stored_audit(store)
            audit = _audit(store, tables, curation)
        except DamagedTable as error:
            audit, tables = Artefact("audit", "audit", "damaged", str(error)), None
    if tables and audit.state == "current":
        excluded |= samples_with(tables.findings.rows, EXCLUDED_COPY)
    pairs = _proven_pairs(tables, samples)
    artefacts = [*datasets, *_damaged(store, OFFICIAL), audit, *_splits(store, samples, pairs, excluded, blind)]
    artefacts += [*_priors(store, samples, excluded), *_damaged_secrets(store)]
    intact = all(one.state != "damaged" for one in artefacts) and all(one.state == "current" for one in datasets)
    return Status(store.root, tuple(artefacts), intact)


def _dataset(store: Store, datasets: StoredDatasets, name: str) -> tuple[Artefact, Reading | None]:
    try:
        stored = datasets.table(name)
        reading = datasets.reread(stored)
    except ClusterError:
        raise
    except DamagedTable as error:
        return Artefact("dataset", name, "damaged", str(error)), None
    except DamagedKey:
        return Artefact("dataset", name, "damaged", f"Its ids cannot be checked without {store.key_file}."), None
    except BusdataError as error:
        return Artefact("dataset", name, "missing", str(error)), None
    differing = set() if reading.samples.digest == stored.digest else _differing(stored, reading.samples)
    if not differing:
        return Artefact("dataset", name, "current", f"{len(stored.rows):,} samples in {reading.dataset.root}"), reading
    detail = f"New, gone or changed: {counted(len(differing), 'sample')}, such as {min(differing)}. Run busdata audit."
    return Artefact("dataset", name, "stale", detail), reading


def _differing(stored: Table, fresh: Table) -> set[str]:
    """Format 1 spelt ids in another way, took more folders for classes, and had no `comparable`.

    The next audit rewrites those columns.
    """
    rewritten = {*ID_COLUMNS, "source_label", "comparable"} if stored.version == 1 else set()
    tables = (stored.arrow, fresh.arrow)
    rows = (table.drop_columns(list(rewritten.intersection(table.column_names))).to_pylist() for table in tables)
    before, now = ({row["sample_id"]: row for row in own} for own in rows)
    return {sample for sample in before | now if before.get(sample) != now.get(sample)}


def _audit(store: Store, tables: AuditTables | None, curation: Curation) -> Artefact:
    def artefact(state: State, detail: str) -> Artefact:
        return Artefact("audit", "audit", state, detail)

    if tables is None or not store.report.exists():
        begun = any(store.path(schema).exists() for schema in AUDIT_TABLES)
        return artefact("stale" if begun else "missing", "Run busdata audit.")
    pairs, _, findings = tables
    if not tables.vouch_for(store.report.read_bytes()):
        return artefact("damaged", f"{store.report} is not as it was written. Run busdata audit.")
    if not tables.are_of(curation, pairs.parameters["method"]):
        return artefact("stale", "The datasets, decisions.csv or busdata have changed since. Run busdata audit.")
    caveat = "; pHash alone, which certifies nothing" if pairs.parameters["method"] == "phash" else ""
    questions = int((findings.rows["check"] == "question").sum())
    if questions:
        caveat += f"; {counted(questions, 'open question')} about patients, which busdata audit prints"
    return artefact("current", f"{len(pairs.rows):,} pairs and {len(findings.rows):,} findings{caveat}")


def _splits(
    store: Store, samples: pd.DataFrame, pairs: pd.DataFrame, excluded: set[str], blind: set[str]
) -> Iterator[Artefact]:
    for name in store.names(SPLIT):
        try:
            split = Split.stored(name, store.read(SPLIT, name))
        except DamagedTable as error:
            yield Artefact("split", name, "damaged", str(error))
            continue
        stale = split.why_stale(samples, excluded) or _leak(split, samples, pairs) or split.why_blind(blind)
        yield Artefact("split", name, "stale" if stale else "current", stale or _sizes(split, samples))


def _leak(split: Split, samples: pd.DataFrame, pairs: pd.DataFrame) -> str | None:
    leaking = find_leaks(split.with_listed_groups(samples), pairs, split.among(samples).rows).leaking
    if not leaking:
        return None
    return f"It now leaks {counted(leaking, 'image')}. Run busdata leaks {split.name} to see them."


def _proven_pairs(tables: AuditTables | None, samples: pd.DataFrame) -> pd.DataFrame:
    """Those of the stored audit that bind the present samples. pHash proves none."""
    if tables is None or tables.pairs.parameters["method"] == "phash":
        return Table.of(PAIRS, []).rows
    live, _ = binding_and_rejected(tables.pairs.rows)
    return live[live["a"].isin(samples["sample_id"]) & live["b"].isin(samples["sample_id"])]


def _sizes(split: Split, samples: pd.DataFrame) -> str:
    rows = split.rows
    folds, parts = rows["fold"].dropna(), rows["part"][rows["fold"].isna()]
    sizes = {f"in {folds.nunique()} folds": len(folds)}
    sizes |= {part: int((parts == part).sum()) for part in ("train", "val", "test", "excluded")}
    sizes["unassigned"] = int((~samples["sample_id"].isin(rows["sample_id"])).sum())
    held = {part: size for part, size in sizes.items() if size}
    return f"{counts(held)}; fingerprint {split.parameters['fingerprint']}"


def _priors(store: Store, samples: pd.DataFrame, excluded: set[str]) -> Iterator[Artefact]:
    for stored in stored_priors(store):
        try:
            prior = stored.read()
        except DamagedPrior as error:
            yield Artefact("prior", stored.name, "damaged", str(error))
            continue
        stale = why_stale(store, prior, samples, excluded)
        yield Artefact("prior", stored.name, "stale" if stale else "current", stale or prior.summary)


def _damaged_secrets(store: Store) -> Iterator[Artefact]:
    try:
        with suppress(DamagedTable):  # which is named on its own
            if store.has_had_key():
                read_key(store.key_file)
    except DamagedKey as error:
        yield Artefact("key", "key", "damaged", str(error))
    for path in damaged_renamed(store):
        detail = f"{path} is damaged or was edited. Restore it, or delete it and make that export again."
        yield Artefact("renamed", path.stem, "damaged", detail)


def _damaged(store: Store, schema: Schema) -> Iterator[Artefact]:
    for name in store.names(schema):
        try:
            store.read(schema, name)
        except DamagedTable as error:
            yield Artefact(schema.kind, name, "damaged", str(error))


def with_runs(status: Status, *, rehash: bool) -> Status:
    """Add the runs and the damaged evaluations. Checkpoints and fingerprints are read only to `rehash` them."""
    store = Store(status.workspace)
    if not any((store.root / folder).exists() for folder in ("runs", "evaluations")):
        return status
    splits = {one.name: one.state for one in status.artefacts if one.kind == "split"}
    found = [_run(store, run, splits, rehash) for run in _stored_runs(store)]
    found += _damaged_evaluations(store)
    intact = all(one.state != "damaged" for one in found)
    return replace(status, artefacts=(*status.artefacts, *found), ok=status.ok and intact)


def _stored_runs(store: Store) -> list[Run]:
    """One that has lost its card is known by its weights."""
    root = store.root / "runs"
    folders = {path.parent for pattern in (CARD, "*.safetensors") for path in root.rglob(pattern)}
    return [Run(one) for one in sorted(folders) if not any(part[0] == "." for part in one.relative_to(root).parts)]


def _run(store: Store, run: Run, splits: Mapping[str, str], rehash: bool) -> Artefact:
    name = str(run.folder)
    try:
        card, seen = run.card, Seen.read(run.folder)
        needed = [run.folder / FINGERPRINTS]
        if card.result:
            needed.append(run.best)
        for path in needed:
            if not path.exists():
                raise BusdataError(f"{path} is missing. Restore it from a backup, or train into a new folder.")
        unchecked = _rehash(store, run, seen) if rehash else ""
    except BusdataError as error:
        return Artefact("run", name, "damaged", str(error))
    if stale := _why_run_is_stale(store, card, splits):
        return Artefact("run", name, "stale", stale + unchecked)
    if not card.result:
        return Artefact("run", name, "partial", f"It has not finished. Its train command resumes it.{unchecked}")
    best = f"Best validation Dice {card.result['dice']:.3f}, at epoch {card.result['epoch']}."
    return Artefact("run", name, "current", best + unchecked)


def _why_run_is_stale(store: Store, card: Card, splits: Mapping[str, str]) -> str | None:
    if splits.get(card.split, "damaged") == "damaged":
        cause = "is gone or damaged"
    elif store.read(SPLIT, card.split).digest != card.inputs["split"]:
        cause = "has been replaced since"
    elif splits[card.split] == "stale":
        cause = "is stale"
    else:
        return None
    return f"Its split {card.split} {cause}. The run still predicts, and knows what it has seen."


def _rehash(store: Store, run: Run, seen: Seen) -> str:
    """Raises on damage, and returns a sentence for whatever it could not check."""
    unchecked = ""
    if seen.has_known_fingerprints:
        with scratch(store.root) as folder, open_cache(folder) as cache:
            seen.load_into(set(seen.table.rows.dropna(subset="fingerprint_hash")["pixel_hash"]), cache)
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


def _damaged_evaluations(store: Store) -> Iterator[Artefact]:
    from busdata.scoring.evaluation import SUMMARY, Evaluation  # which most workspaces do not need

    for pattern in ("evaluations", "runs/**/evaluations"):
        for path in sorted(store.root.glob(f"{pattern}/[!.]*/{SUMMARY}")):
            try:
                Evaluation.read(path.parent)
            except BusdataError as error:
                yield Artefact("evaluation", str(path.parent), "damaged", str(error))
