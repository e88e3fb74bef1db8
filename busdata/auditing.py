"""The audit's pipeline: from curated samples to pairs, groups and findings, and from those to the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from busdata.checks.duplicates import check_duplicates
from busdata.checks.patients import as_finding, doubts_digest, open_questions
from busdata.checks.samples import errors_by_sample
from busdata.decisions.curation import Curation, without_settled_conflicts
from busdata.decisions.exclusions import excluded_copies
from busdata.decisions.pairs import Pair, binding_and_rejected, check_rejections, decide_pairs, search_cut_groups
from busdata.decisions.stored import Intake
from busdata.decisions.tracing import TracedDecision, decision_table
from busdata.duplicates.copies import Copies
from busdata.duplicates.groups import find_groups, lacks_patient, linked_units, unit_ids
from busdata.duplicates.pairs import Method, find_pairs
from busdata.duplicates.pictures import Pictures
from busdata.duplicates.redundancy import redundant_samples
from busdata.errors import BusdataError
from busdata.findings import SEVERITIES, Severity
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.stored import digests_of
from busdata.media.masks import outlines, unpack_mask
from busdata.priors.stored import PriorPicture
from busdata.questions import Question
from busdata.sources.folder.pattern import ANYTHING
from busdata.splits.leaks import random_leak
from busdata.store.cache import REVISION, Cache, mask_key, preview_key
from busdata.store.digests import digest, value_digest
from busdata.store.folder import Store
from busdata.store.schemas import FINDINGS, GROUPS, PAIRS
from busdata.store.tables import Table, tally

AUDIT_TABLES = (PAIRS, GROUPS, FINDINGS)


@dataclass(frozen=True)
class DatasetSummary:
    name: str
    source: str
    root: str
    samples: int
    series: int  # videos and volumes
    labels: dict[str, int]  # counting a series once
    masks: int  # samples with a mask
    boxes: int  # samples with boxes alone
    patients: int
    without_patient: int  # samples; a split is free of only their detected duplicates
    patterns: tuple[str, ...]  # by which its paths are read, whether the user gave them or busdata found them

    @classmethod
    def of(cls, samples: Table) -> "DatasetSummary":
        dataset, rows = Dataset.of(samples.parameters), samples.rows
        units = unit_ids(rows)
        return cls(
            dataset.name,
            dataset.source,
            dataset.root,
            samples=len(rows),
            series=units[units != rows["sample_id"]].nunique(),
            labels=tally(rows["label"].groupby(units).first()),
            masks=int((rows["supervision"] == "mask").sum()),
            boxes=int((rows["supervision"] == "box").sum()),
            patients=rows["patient_id"].nunique(),
            without_patient=int(lacks_patient(rows).sum()),
            patterns=(*(dataset.patterns or ()), *(text for text in dataset.inferred or () if text != ANYTHING)),
        )


@dataclass(frozen=True)
class Audit:
    method: Method
    datasets: tuple[DatasetSummary, ...]
    units: int  # stills and whole series
    duplicated: int  # units that have a duplicate
    duplicate_groups: int  # that those form
    redundant: int  # samples that could go, since one that stays shows nearly all of them
    random_leak: float  # the share of a random 80/20 split's test images that would have a duplicate in training
    random_leak_with_patients: float  # or another image of their patient or series
    pair_counts: dict[str, int]  # by kind
    finding_counts: dict[str, int]  # by check
    decision_counts: dict[str, int]  # of those that apply: confirm, reject, merge, exclude, keep and relabel
    questions: tuple[Question, ...]  # about patients; while any is open, no split is called clean
    report: Path
    samples: pd.DataFrame  # with the labels that the user decided
    pairs: pd.DataFrame  # those that bind
    rejected: pd.DataFrame  # the pairs that were detected, and that the user rejected
    groups: pd.DataFrame
    findings: pd.DataFrame
    decisions: pd.DataFrame  # the rows of decisions.csv, whether each applies, and any problem with it
    intake: Intake | None = None  # of the file given as `decisions`

    @property
    def errors(self) -> pd.DataFrame:
        """The error findings, with a row for each sample that one makes unusable."""
        return errors_by_sample(self.samples, self.findings)

    def fails(self, severity: Severity) -> bool:
        """Whether any finding is at least this severe."""
        if severity not in SEVERITIES:
            raise BusdataError(f"There is no severity '{severity}'. Choose from {', '.join(SEVERITIES)}.")
        return bool(self.findings["severity"].isin(SEVERITIES[: SEVERITIES.index(severity) + 1]).any())


class AuditTables(NamedTuple):
    """An audit as it is stored. The findings hold the digest of the report."""

    pairs: Table
    groups: Table
    findings: Table

    def are_of(self, curation: Curation, method: Method) -> bool:
        """Whether they are of these very samples and decisions."""
        return (self.pairs.inputs, self.pairs.parameters) == _inputs(curation, method)

    def vouch_for(self, report: bytes) -> bool:
        return bool(digest(report) == self.findings.parameters["report"])


def stored_audit(store: Store) -> AuditTables | None:
    """None if a table is missing, or an interruption left them from different runs."""
    if not all(store.path(schema).exists() for schema in AUDIT_TABLES):
        return None
    tables = AuditTables(*(store.read(schema) for schema in AUDIT_TABLES))
    if tables.groups.inputs == tables.findings.inputs == _following(tables.pairs):
        return tables
    return None


def run_audit(curation: Curation, method: Method, cache: Cache, workspace: Path) -> AuditTables:
    """Find the pairs, join them and the ids into groups, and run every check."""
    samples, decisions = curation.samples, curation.decisions
    pairs = Table.of(PAIRS, decided_pairs(samples, decisions, method, cache), *_inputs(curation, method))
    live, _ = binding_and_rejected(pairs.rows)
    copies = Copies(samples, live, Pictures(cache))
    redundant = redundant_samples(copies)
    groups = Table.of(GROUPS, find_groups(samples, live), _following(pairs), {"redundant": len(redundant)})
    if method == "phash":  # its copies are not proven, and so exclude nothing
        copies = Copies(samples, live[live["kind"] == "identical"], copies.pictures)
    excluded = curation.excluded()
    of_excluded = list(excluded_copies(samples, copies, excluded, curation.kept()))
    excluded.update(str(finding.sample_id) for finding in of_excluded)
    found = [
        *curation.findings(),
        *of_excluded,
        *check_duplicates(*without_settled_conflicts(decisions, samples, live, excluded), redundant),
        *check_rejections(decisions, samples, pairs.rows),
        *map(as_finding, open_questions(curation.readings, samples, groups.rows, workspace)),
    ]
    findings = Table.of(FINDINGS, [vars(one) | {"severity": one.severity} for one in found], _following(pairs))
    return AuditTables(pairs, groups, findings)


def decided_pairs(
    samples: pd.DataFrame, decisions: Sequence[TracedDecision], method: Method, cache: Cache
) -> list[Pair]:
    """The rows of pairs.parquet: the duplicates among `samples`, each with the user's decision on it."""
    detected = find_pairs(samples, method, cache)
    if method != "phash":
        detected = search_cut_groups(decisions, samples, detected, cache)
    return decide_pairs(decisions, samples, detected)


def summarise(curation: Curation, tables: AuditTables, report: Path) -> Audit:
    pairs, groups, findings = tables
    live, rejected = binding_and_rejected(pairs.rows)
    samples, decisions = curation.samples, decision_table(curation.decisions)
    sizes = unit_ids(samples).groupby(linked_units(samples, live)).nunique()
    return Audit(
        method=pairs.parameters["method"],
        datasets=tuple(map(DatasetSummary.of, curation.tables)),
        units=int(sizes.sum()),
        duplicate_groups=int((sizes > 1).sum()),
        duplicated=int(sizes[sizes > 1].sum()),
        redundant=groups.parameters["redundant"],
        random_leak=random_leak(groups.rows["duplicate_group"]),
        random_leak_with_patients=random_leak(groups.rows["split_group"]),
        pair_counts=tally(live["kind"]),
        finding_counts=tally(findings.rows["check"]),
        decision_counts=tally(decisions["decision"][decisions["applies"]]),
        questions=open_questions(curation.readings, samples, groups.rows, report.parent),
        report=report,
        samples=samples,
        pairs=live,
        rejected=rejected,
        groups=groups.rows,
        findings=findings.rows,
        decisions=decisions,
    )


def draw_report(audit: Audit, priors: Sequence[PriorPicture], cache: Cache) -> bytes:
    from busdata.report import Content, render  # most commands find the page up to date

    ids = audit.samples["sample_id"].tolist()
    pixels, masks = (
        dict(zip(ids, audit.samples[key].fillna("").tolist(), strict=True)) for key in ("pixel_hash", "mask_hash")
    )
    content = Content(
        audit.samples,
        audit.pairs,
        audit.groups,
        audit.findings,
        audit.method,
        audit.random_leak,
        audit.random_leak_with_patients,
        audit.redundant,
        preview=lambda sample: cache[preview_key(pixels[sample])],
        outlines=lambda sample: outlines(unpack_mask(cache[mask_key(masks[sample])])) if masks[sample] else [],
        decisions=audit.decisions,
        priors=priors,
    )
    return render(content).encode()


def _inputs(curation: Curation, method: Method) -> tuple[dict[str, str], dict[str, Any]]:
    readings = curation.readings
    inputs = digests_of(readings)
    inputs["files"] = value_digest([vars(finding) for reading in readings for finding in reading.findings])
    inputs["doubts"] = doubts_digest(readings)
    inputs["decisions"] = curation.digest
    return inputs, {"method": method, "revision": REVISION}


def _following(pairs: Table) -> dict[str, str]:
    return {**pairs.inputs, "pairs": pairs.header["checksum"]}
