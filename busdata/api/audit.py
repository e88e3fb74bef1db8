"""Check all the datasets of a workspace together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from busdata.api.arguments import Paths, StrPath
from busdata.api.curation import Curation, curate
from busdata.api.ingest import DatasetSummary, admit, digests_of, locate, refresh, samples_of, tally
from busdata.api.staleness import prior_staleness
from busdata.checks.duplicates import check_duplicates
from busdata.checks.patients import check_patients
from busdata.decisions.outcome import outcomes
from busdata.decisions.pairs import check_rejections, decide_pairs, divide
from busdata.decisions.relink import relink
from busdata.decisions.samples import without_excluded
from busdata.decisions.sheet import read_decisions
from busdata.decisions.stored import Intake, take_in
from busdata.duplicates.groups import count_redundant, find_groups, linked_units, unit_ids
from busdata.duplicates.pairs import Method, find_pairs
from busdata.errors import BusdataError
from busdata.findings import SEVERITIES, Severity
from busdata.ingestion.samples import Reading
from busdata.media.lesions import outlines, unpack_mask
from busdata.parallel import on_cluster
from busdata.priors.stored import pictures, stored_priors
from busdata.report import Content, render
from busdata.splits.risk import random_leak
from busdata.splits.staleness import unwanted_ids
from busdata.store.atomic import write_whole
from busdata.store.cache import REVISION, Cache, mask_key, preview_key
from busdata.store.digests import digest, value_digest
from busdata.store.folder import Store
from busdata.store.schemas import FINDINGS, GROUPS, PAIRS
from busdata.store.tables import DamagedTable, Table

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
    decision_counts: dict[str, int]  # of those that apply: confirm, reject, exclude and relabel
    report: Path
    samples: pd.DataFrame  # with the labels that the user decided
    pairs: pd.DataFrame  # those that bind
    rejected: pd.DataFrame  # the pairs that were detected, and that the user rejected
    groups: pd.DataFrame
    findings: pd.DataFrame
    decisions: pd.DataFrame  # the rows of decisions.csv, whether each applies, and any problem with it
    intake: Intake | None = None  # of the file given as `decisions`

    @property
    def shared_ids(self) -> tuple[str, ...]:
        """Warnings of patient ids that two cohorts have in common, which a split does not keep together."""
        return tuple(self.findings["message"][self.findings["check"] == "shared-patient-id"])

    def fails(self, severity: Severity) -> bool:
        """Whether any finding is at least this severe."""
        if severity not in SEVERITIES:
            raise BusdataError(f"There is no severity '{severity}'. Choose from {', '.join(SEVERITIES)}.")
        return bool(self.findings["severity"].isin(SEVERITIES[: SEVERITIES.index(severity) + 1]).any())


def audit(
    paths: Paths = (),
    *,
    manifests: StrPath = "manifests",
    method: Method = "default",
    decisions: StrPath | None = None,
    scheduler: str | None = None,
) -> Audit:
    """Ingest any `paths`, take in changed files, find duplicates and faults, and write the tables and the report.

    The workspace's decisions.csv is honoured. A file of `decisions`, as the report saves one, is first added to it.
    """
    if method not in get_args(Method):
        raise BusdataError(f"There is no method '{method}'. Choose default or phash.")
    workspace, arrivals = Store(Path(manifests)), locate(paths)
    given = None if decisions is None else read_decisions(Path(decisions))
    if not arrivals:
        workspace.require_datasets()

    def work(cache: Cache) -> Audit:
        readings = refresh(workspace, cache, admit(workspace, cache, arrivals))
        intake = None if given is None else take_in(workspace, given, samples_of(readings))
        try:
            return replace(bring_up_to_date(workspace, cache, readings, method), intake=intake)
        except DamagedTable:
            return replace(_run(workspace, cache, curate(workspace, readings, pin=True), method), intake=intake)

    with on_cluster(scheduler):
        return workspace.with_cache(work)


def bring_up_to_date(workspace: Store, cache: Cache, readings: Sequence[Reading], method: Method = "default") -> Audit:
    """The stored audit if it is of these very readings and of the present decisions, and otherwise a new one."""
    curation, tables = curate(workspace, readings, pin=True), stored_audit(workspace)
    if tables and audit_inputs(curation, method) == (tables[0].inputs, tables[0].parameters):
        with suppress(OSError):
            if digest(workspace.report.read_bytes()) == tables[-1].parameters["report"]:
                return _summarise(workspace, curation, *tables)
    return _run(workspace, cache, curation, method)


def rewrite_report(workspace: Store, cache: Cache, audit: Audit) -> None:
    """Draw the report of the current `audit` again, as after a new prior. The caller holds the workspace's lock."""
    workspace.write(FINDINGS, _write_report(workspace, cache, audit, workspace.read(FINDINGS)))


def recaption_priors(workspace: Store, cache: Cache, audit: Audit, split: str) -> None:
    """After `split` is written, since the report says whether its priors are stale."""
    if any(stored.split == split for stored in stored_priors(workspace)):
        rewrite_report(workspace, cache, audit)


def stored_audit(workspace: Store) -> list[Table] | None:
    """The pairs, groups and findings, unless one is missing or an interruption left them from different runs."""
    if not all(workspace.path(schema).exists() for schema in AUDIT_TABLES):
        return None
    pairs, *others = (workspace.read(schema) for schema in AUDIT_TABLES)
    return [pairs, *others] if all(table.inputs == _following(pairs) for table in others) else None


def audit_inputs(curation: Curation, method: Method) -> tuple[dict[str, str], dict[str, Any]]:
    readings = curation.readings
    inputs = digests_of(readings)
    inputs["files"] = value_digest([vars(finding) for reading in readings for finding in reading.findings])
    inputs["decisions"] = curation.digest
    return inputs, {"method": method, "revision": REVISION}


def _following(pairs: Table) -> dict[str, str]:
    return {**pairs.inputs, "pairs": pairs.header["checksum"]}


def _run(workspace: Store, cache: Cache, curation: Curation, method: Method) -> Audit:
    samples, rulings = curation.samples, curation.rulings
    detected = find_pairs(samples, method, cache)
    if method != "phash":
        detected = relink(rulings, samples, detected, cache)
    pairs = Table.of(PAIRS, decide_pairs(rulings, samples, detected), *audit_inputs(curation, method))
    live, _ = divide(pairs.rows)
    groups = Table.of(GROUPS, find_groups(samples, live), _following(pairs))
    published = {reading.dataset.source for reading in curation.readings if reading.dataset.card.published}
    found = [
        *curation.findings(),
        *check_duplicates(*without_excluded(rulings, samples, live)),
        *check_rejections(rulings, samples, pairs.rows),
        *check_patients(samples, groups.rows, published),
    ]
    findings = Table.of(FINDINGS, [vars(one) | {"severity": one.severity} for one in found], _following(pairs))
    result = _summarise(workspace, curation, pairs, groups, findings)
    findings = _write_report(workspace, cache, result, findings)
    for schema, table in zip(AUDIT_TABLES, (pairs, groups, findings), strict=True):
        workspace.write(schema, table)
    return result


def _write_report(workspace: Store, cache: Cache, audit: Audit, findings: Table) -> Table:
    """The findings, which vouch for the page."""
    page = render(_content(audit, workspace, cache)).encode()
    write_whole(workspace.report, page)
    return replace(findings, parameters={"report": digest(page)})


def _summarise(workspace: Store, curation: Curation, pairs: Table, groups: Table, findings: Table) -> Audit:
    samples, (live, rejected), decisions = curation.samples, divide(pairs.rows), outcomes(curation.rulings)
    sizes = unit_ids(samples).groupby(linked_units(samples, live)).nunique()
    return Audit(
        method=pairs.parameters["method"],
        datasets=tuple(map(DatasetSummary.of, curation.tables)),
        units=int(sizes.sum()),
        duplicate_groups=int((sizes > 1).sum()),
        duplicated=int(sizes[sizes > 1].sum()),
        redundant=count_redundant(samples, live),
        random_leak=random_leak(groups.rows["duplicate_group"]),
        random_leak_with_patients=random_leak(groups.rows["split_group"]),
        pair_counts=tally(live["kind"]),
        finding_counts=tally(findings.rows["check"]),
        decision_counts=tally(decisions["decision"][decisions["applies"]]),
        report=workspace.report,
        samples=samples,
        pairs=live,
        rejected=rejected,
        groups=groups.rows,
        findings=findings.rows,
        decisions=decisions,
    )


def _content(result: Audit, workspace: Store, cache: Cache) -> Content:
    ids = result.samples["sample_id"].tolist()
    pixels, masks = (
        dict(zip(ids, result.samples[key].fillna("").tolist(), strict=True)) for key in ("pixel_hash", "mask_hash")
    )
    unwanted = unwanted_ids(result.samples, result.findings)
    return Content(
        result.samples,
        result.pairs,
        result.groups,
        result.findings,
        result.method,
        result.random_leak,
        result.random_leak_with_patients,
        preview=lambda sample: cache[preview_key(pixels[sample])],
        outlines=lambda sample: outlines(unpack_mask(cache[mask_key(masks[sample])])) if masks[sample] else [],
        decisions=result.decisions,
        priors=pictures(workspace, lambda prior: prior_staleness(workspace, prior, result.samples, unwanted)),
    )
