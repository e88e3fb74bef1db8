"""Check all the datasets of a workspace together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from busdata.api.ingest import DatasetSummary, Paths, StrPath, admit, findings_of, join_samples, locate, refresh, tally
from busdata.checks.duplicates import check_duplicates
from busdata.checks.patients import check_patients
from busdata.duplicates.groups import count_redundant, find_groups, linked_units, unit_ids
from busdata.duplicates.pairs import Method, find_pairs
from busdata.errors import BusdataError
from busdata.findings import SEVERITIES, Severity
from busdata.ingestion.samples import Reading
from busdata.media.lesions import outlines, unpack_mask
from busdata.report import Content, render
from busdata.splits.risk import random_leak
from busdata.store.atomic import replacing
from busdata.store.cache import REVISION, Cache
from busdata.store.digests import digest, value_digest
from busdata.store.schemas import FINDINGS, GROUPS, PAIRS
from busdata.store.tables import DamagedTable, Table
from busdata.store.workspace import Workspace

AUDIT_TABLES = (PAIRS, GROUPS, FINDINGS)


@dataclass(frozen=True)
class Audit:
    method: Method
    datasets: tuple[DatasetSummary, ...]
    units: int  # stills and whole series
    duplicated: int  # units that have a duplicate
    duplicate_groups: int  # that those form
    redundant: int  # samples that are a further copy of a frame
    random_leak: float  # the share of a random 80/20 split's test images that would have a duplicate in training
    random_leak_with_patients: float  # or another image of their patient or series
    pair_counts: dict[str, int]  # by kind
    finding_counts: dict[str, int]  # by check
    report: Path
    samples: pd.DataFrame
    pairs: pd.DataFrame  # those that bind
    rejected: pd.DataFrame  # the pairs that were detected, and that the user rejected
    groups: pd.DataFrame
    findings: pd.DataFrame

    def fails(self, severity: Severity) -> bool:
        """Whether any finding is at least this severe."""
        return bool(self.findings["severity"].isin(SEVERITIES[: SEVERITIES.index(severity) + 1]).any())


def audit(paths: Paths = (), *, manifests: StrPath = "manifests", method: Method = "default") -> Audit:
    """Ingest any `paths`, take in changed files, find duplicates and faults, and write the tables and the report."""
    if method not in get_args(Method):
        raise BusdataError(f"There is no method '{method}'. Choose default or phash.")
    workspace, arrivals = Workspace(Path(manifests)), locate(paths)
    if not arrivals:
        workspace.require_datasets()

    def work(cache: Cache) -> Audit:
        readings = refresh(workspace, cache, admit(workspace, cache, arrivals))
        try:
            return bring_up_to_date(workspace, cache, readings, method)
        except DamagedTable:
            return _run(workspace, cache, readings, method)

    return workspace.with_cache(work)


def bring_up_to_date(
    workspace: Workspace, cache: Cache, readings: Sequence[Reading], method: Method = "default"
) -> Audit:
    """The stored audit if it is of these very readings, and otherwise a new one."""
    tables = stored_audit(workspace)
    if tables and audit_inputs(readings, method) == (tables[0].inputs, tables[0].parameters):
        with suppress(OSError):
            if digest(workspace.report.read_bytes()) == tables[-1].parameters["report"]:
                return _summarise(workspace, readings, *tables)
    return _run(workspace, cache, readings, method)


def rewrite_report(workspace: Workspace, cache: Cache, audit: Audit) -> None:
    """Draw the report of the current `audit` again, as after a new prior. The caller holds the workspace's lock."""
    workspace.write(FINDINGS, _write_report(workspace, cache, audit, workspace.read(FINDINGS)))


def stored_audit(workspace: Workspace) -> list[Table] | None:
    """The pairs, groups and findings, unless one is missing or an interruption left them from different runs."""
    if not all(workspace.path(schema).exists() for schema in AUDIT_TABLES):
        return None
    pairs, *others = (workspace.read(schema) for schema in AUDIT_TABLES)
    return [pairs, *others] if all(table.inputs == _following(pairs) for table in others) else None


def audit_inputs(readings: Sequence[Reading], method: Method) -> tuple[dict[str, str], dict[str, Any]]:
    inputs = {f"samples/{reading.dataset.name}": reading.samples.digest for reading in readings}
    inputs["files"] = value_digest([vars(finding) for reading in readings for finding in reading.findings])
    inputs["decisions"] = value_digest([])
    return inputs, {"method": method, "revision": REVISION}


def _following(pairs: Table) -> dict[str, str]:
    return {**pairs.inputs, "pairs": pairs.header["checksum"]}


def _run(workspace: Workspace, cache: Cache, readings: Sequence[Reading], method: Method) -> Audit:
    samples = join_samples([reading.samples for reading in readings])
    pairs = Table.of(PAIRS, find_pairs(samples, method, cache), *audit_inputs(readings, method))
    groups = Table.of(GROUPS, find_groups(samples, pairs.rows), _following(pairs))
    found = [finding for reading in readings for finding in findings_of(reading)]
    found += check_duplicates(samples, pairs.rows)
    found += check_patients(samples, {reading.dataset.source for reading in readings if reading.dataset.card.published})
    findings = Table.of(FINDINGS, [vars(one) | {"severity": one.severity} for one in found], _following(pairs))
    result = _summarise(workspace, readings, pairs, groups, findings)
    findings = _write_report(workspace, cache, result, findings)
    for schema, table in zip(AUDIT_TABLES, (pairs, groups, findings), strict=True):
        workspace.write(schema, table)
    return result


def _write_report(workspace: Workspace, cache: Cache, audit: Audit, findings: Table) -> Table:
    """The findings, which vouch for the page."""
    page = render(_content(audit, cache)).encode()
    with replacing(workspace.report) as file:
        file.write(page)
    return replace(findings, parameters={"report": digest(page)})


def _summarise(
    workspace: Workspace, readings: Sequence[Reading], pairs: Table, groups: Table, findings: Table
) -> Audit:
    samples = join_samples([reading.samples for reading in readings])
    rejected = pairs.rows["decision"].isin(["rejected"])
    sizes = unit_ids(samples).groupby(linked_units(samples, pairs.rows)).nunique()
    return Audit(
        method=pairs.parameters["method"],
        datasets=tuple(DatasetSummary.of(reading.samples) for reading in readings),
        units=int(sizes.sum()),
        duplicate_groups=int((sizes > 1).sum()),
        duplicated=int(sizes[sizes > 1].sum()),
        redundant=count_redundant(samples, pairs.rows),
        random_leak=random_leak(groups.rows["duplicate_group"]),
        random_leak_with_patients=random_leak(groups.rows["split_group"]),
        pair_counts=tally(pairs.rows["kind"]),
        finding_counts=tally(findings.rows["check"]),
        report=workspace.report,
        samples=samples,
        pairs=pairs.rows[~rejected],
        rejected=pairs.rows[rejected],
        groups=groups.rows,
        findings=findings.rows,
    )


def _content(result: Audit, cache: Cache) -> Content:
    ids = result.samples["sample_id"].tolist()
    pixels, masks = (
        dict(zip(ids, result.samples[key].fillna("").tolist(), strict=True)) for key in ("pixel_hash", "mask_hash")
    )
    return Content(
        result.samples,
        result.pairs,
        result.groups,
        result.findings,
        result.method,
        result.random_leak,
        result.random_leak_with_patients,
        preview=lambda sample: cache[f"preview/{pixels[sample]}"],
        outlines=lambda sample: outlines(unpack_mask(cache[f"mask/{masks[sample]}"])) if masks[sample] else [],
    )
