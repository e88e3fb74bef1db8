"""What a workspace holds, what is stale, and what is damaged. Neither function changes a table."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn

import pandas as pd

from busdata.api.arguments import StrPath
from busdata.api.audit import AUDIT_TABLES, audit_inputs, stored_audit
from busdata.api.curation import Curation, curate
from busdata.api.ingest import reread, samples_of, stored_samples
from busdata.api.staleness import prior_staleness, split_staleness
from busdata.decisions.samples import exclusions
from busdata.errors import BusdataError
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.samples import Reading
from busdata.parallel import ClusterError, on_cluster
from busdata.priors.stored import DamagedPrior, stored_priors
from busdata.splits.staleness import unwanted_ids
from busdata.store.atomic import unwritable
from busdata.store.cache import Cache, open_cache
from busdata.store.digests import digest
from busdata.store.folder import Store
from busdata.store.key import DamagedKey, read_key
from busdata.store.renamed import damaged_renamed
from busdata.store.schemas import OFFICIAL, SAMPLES, SPLIT, Schema
from busdata.store.scratch import scratch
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


def status(*, manifests: StrPath = "manifests") -> Status:
    """List the datasets, the audit, splits and priors. A file whose size and times are unchanged is not read."""
    workspace = Store(Path(manifests))
    if not workspace.names(SAMPLES):
        return Status(workspace.root, (), ok=True)
    return workspace.with_cache(lambda cache: _survey(workspace, cache))


def verify(*, manifests: StrPath = "manifests", scheduler: str | None = None) -> Status:
    """As `status`, but every file is read and decoded again, and no cached result is trusted."""
    workspace = Store(Path(manifests))
    workspace.require_datasets()
    with on_cluster(scheduler), workspace.locked(), ExitStack() as stack:
        try:
            folder = stack.enter_context(scratch(workspace.root))
        except OSError as error:
            raise unwritable(workspace.root, error) from error
        return _survey(workspace, stack.enter_context(open_cache(folder)))


def _survey(workspace: Store, cache: Cache) -> Status:
    surveyed = [_dataset(workspace, name, cache) for name in workspace.names(SAMPLES)]
    datasets, readings = [artefact for artefact, _ in surveyed], [reading for _, reading in surveyed if reading]
    unwanted: set[str] = set()
    try:
        curation = curate(workspace, readings)
    except BusdataError as error:
        samples = samples_of(readings)
        audit = Artefact("audit", "audit", "damaged", str(error))
    else:
        samples, audit = curation.samples, _audit(workspace, curation)
        unwanted = _unwanted(curation)
    artefacts = [*datasets, *_damaged(workspace, OFFICIAL), audit, *_splits(workspace, samples, unwanted)]
    artefacts += [*_priors(workspace, samples, unwanted), *_damaged_secrets(workspace)]
    intact = all(one.state != "damaged" for one in artefacts) and all(one.state == "current" for one in datasets)
    return Status(workspace.root, tuple(artefacts), intact)


def _dataset(workspace: Store, name: str, cache: Cache) -> tuple[Artefact, Reading | None]:
    try:
        stored = stored_samples(workspace, name)
    except DamagedTable as error:
        return Artefact("dataset", name, "damaged", str(error)), None
    try:
        reading = reread(workspace, Dataset.of(stored.parameters), cache)
    except ClusterError:
        raise
    except DamagedKey:
        return Artefact("dataset", name, "damaged", f"Its ids cannot be checked without {workspace.key_file}."), None
    except BusdataError as error:
        return Artefact("dataset", name, "missing", str(error)), None
    if reading.samples.digest == stored.digest:
        return Artefact("dataset", name, "current", f"{len(stored.rows):,} samples in {reading.dataset.root}"), reading
    differing = _differing(stored, reading.samples)
    example = min(differing, default=name)
    detail = f"New, gone or changed: {counted(len(differing), 'sample')}, such as {example}. Run busdata audit."
    return Artefact("dataset", name, "stale", detail), reading


def _differing(stored: Table, fresh: Table) -> set[str]:
    before, now = ({row["sample_id"]: row for row in table.arrow.to_pylist()} for table in (stored, fresh))
    return {sample for sample in before | now if before.get(sample) != now.get(sample)}


def _audit(workspace: Store, curation: Curation) -> Artefact:
    def artefact(state: State, detail: str) -> Artefact:
        return Artefact("audit", "audit", state, detail)

    try:
        tables = stored_audit(workspace)
    except DamagedTable as error:
        return artefact("damaged", str(error))
    if tables is None or not workspace.report.exists():
        begun = any(workspace.path(schema).exists() for schema in AUDIT_TABLES)
        return artefact("stale" if begun else "missing", "Run busdata audit.")
    pairs, _, findings = tables
    if digest(workspace.report.read_bytes()) != findings.parameters["report"]:
        return artefact("damaged", f"{workspace.report} is not as it was written. Run busdata audit.")
    if (pairs.inputs, pairs.parameters) != audit_inputs(curation, pairs.parameters["method"]):
        return artefact("stale", "The datasets, decisions.csv or busdata have changed since. Run busdata audit.")
    caveat = "; pHash alone, which certifies nothing" if pairs.parameters["method"] == "phash" else ""
    return artefact("current", f"{len(pairs.rows):,} pairs and {len(findings.rows):,} findings{caveat}")


def _unwanted(curation: Curation) -> set[str]:
    found = [(one.check, one.dataset, one.path) for one in exclusions(curation.rulings, curation.samples)]
    return unwanted_ids(curation.samples, pd.DataFrame(found, columns=["check", "dataset", "path"], dtype="str"))


def _splits(workspace: Store, samples: pd.DataFrame, unwanted: set[str]) -> Iterator[Artefact]:
    for name in workspace.names(SPLIT):
        try:
            split = workspace.read(SPLIT, name)
        except DamagedTable as error:
            yield Artefact("split", name, "damaged", str(error))
            continue
        stale = split_staleness(split.rows, samples, unwanted)
        yield Artefact("split", name, "stale" if stale else "current", stale or _sizes(split, samples))


def _sizes(split: Table, samples: pd.DataFrame) -> str:
    rows = split.rows
    folds, parts = rows["fold"].dropna(), rows["part"][rows["fold"].isna()]
    sizes = {f"in {folds.nunique()} folds": len(folds)}
    sizes |= {part: int((parts == part).sum()) for part in ("train", "val", "test", "excluded")}
    sizes["unassigned"] = int((~samples["sample_id"].isin(rows["sample_id"])).sum())
    held = {part: size for part, size in sizes.items() if size}
    return f"{counts(held)}; fingerprint {split.parameters['fingerprint']}"


def _priors(workspace: Store, samples: pd.DataFrame, unwanted: set[str]) -> Iterator[Artefact]:
    for stored in stored_priors(workspace):
        try:
            prior = stored.read()
        except DamagedPrior as error:
            yield Artefact("prior", stored.name, "damaged", str(error))
            continue
        stale = prior_staleness(workspace, prior, samples, unwanted)
        yield Artefact("prior", stored.name, "stale" if stale else "current", stale or prior.summary)


def _damaged_secrets(workspace: Store) -> Iterator[Artefact]:
    try:
        with suppress(DamagedTable):  # which is named on its own
            if workspace.has_had_key():
                read_key(workspace.key_file)
    except DamagedKey as error:
        yield Artefact("key", "key", "damaged", str(error))
    for path in damaged_renamed(workspace):
        detail = f"{path} is damaged or was edited. Restore it, or delete it and make that export again."
        yield Artefact("renamed", path.stem, "damaged", detail)


def _damaged(workspace: Store, schema: Schema) -> Iterator[Artefact]:
    for name in workspace.names(schema):
        try:
            workspace.read(schema, name)
        except DamagedTable as error:
            yield Artefact(schema.kind, name, "damaged", str(error))
