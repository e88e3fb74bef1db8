"""Read a dataset: its records become rows, and what cannot be used becomes findings."""

from dataclasses import dataclass, replace
from typing import Any

from busdata.findings import Finding
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.files import Facts, Job, Scan, scan_files
from busdata.ingestion.scan import scan_image, scan_mask, unite
from busdata.sources import SOURCES
from busdata.sources.record import Record
from busdata.sources.tree import Tree
from busdata.store.cache import Cache
from busdata.store.schemas import OFFICIAL, SAMPLES
from busdata.store.tables import Table

LEFT_OUT = "left out of splits"


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    samples: Table
    official: Table
    findings: tuple[Finding, ...]


def read_dataset(dataset: Dataset, tree: Tree, cache: Cache) -> Reading:
    items = list(SOURCES[dataset.source].read(tree, dataset.options))
    records = [item for item in items if isinstance(item, Record)]
    findings = [item for item in items if isinstance(item, Finding)]
    rows = []
    jobs = (
        job
        for record in records
        for job in (Job(scan_image, record.path), *(Job(scan_mask, name) for name in record.masks))
    )
    scans = scan_files(tree, jobs, cache, f"Reading {dataset.name}")
    for row, problems in map(_Reader(dataset, scans, cache).sample, records):
        rows.append(row)
        findings += problems
    ids = {row["path"]: row["sample_id"] for row in rows}
    samples = Table.of(SAMPLES, rows, parameters=dataset.parameters)
    placed = [{"sample_id": ids[record.path], **vars(place)} for record in records for place in record.official]
    located = (replace(one, dataset=dataset.name, sample_id=ids.get(one.path)) for one in findings)
    return Reading(dataset, samples, Table.of(OFFICIAL, placed, {"samples": samples.digest}), tuple(located))


@dataclass(frozen=True)
class _Reader:
    dataset: Dataset
    scans: dict[Job, Scan]
    cache: Cache

    def sample(self, record: Record) -> tuple[dict[str, Any], list[Finding]]:
        row = self._described(record)
        scan = self.scans[Job(scan_image, record.path)]
        row |= scan.facts | {"file_hash": scan.file_hash}
        if error := scan.fault:
            message = f"{record.path} cannot be read: {error}; {LEFT_OUT}. Replace the file with a good copy."
            return row, [Finding("unreadable", message, record.path)]
        masks = [self._mask(record, name, row) for name in record.masks]
        problems = [mask for mask in masks if isinstance(mask, Finding)]
        if masks and not problems:
            row |= unite([mask for mask in masks if isinstance(mask, dict)], self.cache) | {"supervision": "mask"}
        return row, problems

    def _mask(self, record: Record, name: str, image: Facts) -> Facts | Finding:
        fix = f"{LEFT_OUT}. Fix the mask, then run busdata audit again."
        scan = self.scans[Job(scan_mask, name)]
        mask = scan.facts
        if error := scan.fault:
            return Finding("unreadable-mask", f"{name} cannot be read: {error}; its image is {fix}", record.path)
        sizes = [f"{one['width']}×{one['height']}" for one in (mask, image)]
        if sizes[0] != sizes[1]:
            return Finding("mask-size", f"{name} is {sizes[0]} but its image is {sizes[1]}; {fix}", record.path)
        return mask

    def _described(self, record: Record) -> dict[str, Any]:
        # SQL engines ignore letter case, so a source's `Side` may not stand beside our `side`.
        own = {f"table_{key}" if key.lower() in SAMPLES.columns else key: text for key, text in record.columns.items()}
        return own | {
            "sample_id": f"{self.dataset.name}/{record.path}",
            "dataset": self.dataset.name,
            "path": record.path,
            "series_id": self.dataset.scoped(record.series),
            "patient_id": self.dataset.scoped(record.patient),
            "side": record.side,
            "view": record.view,
            "organ": self.dataset.card.organ,
            "label": record.label,
            "source_label": record.source_label,
            "supervision": "none",
            "mask_paths": record.masks,
        }
