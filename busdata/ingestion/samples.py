"""Read a dataset: its records become rows, and what cannot be used becomes findings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any

from busdata.findings import Finding
from busdata.ingestion.annotations import Unusable, from_masks, from_shapes
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.ids import Ids
from busdata.ingestion.scan import Job, PixelFacts, Scan, scan_files, scan_image, scan_mask
from busdata.kinds import kind_of, suffix
from busdata.media.stack import NO_SPACING
from busdata.names import loose_id
from busdata.sources import SOURCES
from busdata.sources.labels import with_stated_label
from busdata.sources.record import PatientRule, Record
from busdata.sources.tree import Tree
from busdata.store.cache import Cache
from busdata.store.digests import value_digest
from busdata.store.schemas import OFFICIAL, SAMPLES
from busdata.store.tables import Table
from busdata.wording import counted

SPACINGS = ("spacing_row_mm", "spacing_col_mm", "spacing_slice_mm")
PAGED = (".tif", ".tiff")  # pictures that may hold a stack

Rows = list[dict[str, Any]]  # the samples of one file


@dataclass(frozen=True)
class Reading:
    """A dataset as its files are now."""

    dataset: Dataset
    tree: Tree
    samples: Table
    official: Table
    findings: tuple[Finding, ...]
    records: Sequence[Record]  # with the ids as they are written, which are never stored
    rule: PatientRule

    @property
    def is_private(self) -> bool:
        """Whether it is the user's own data, or a release with the user's own patient ids."""
        return not self.dataset.card.published or any(record.private and record.patient for record in self.records)


def read_dataset(
    dataset: Dataset,
    tree: Tree,
    cache: Cache,
    key: Callable[[], bytes],
    stored: Table | None = None,
    in_cohort: bool = False,
) -> Reading:
    """Read a dataset's names and tables, scan its files, and build its samples.

    Args:
        dataset: Its source and options.
        tree: Its files.
        cache: The workspace's, which spares decoding a file again.
        key: Gives the secret with which private ids are hashed.
        stored: Its table of samples so far, if it has one.
        in_cohort: Other datasets share its patient ids.
    """
    options = dataset.options
    items = list(SOURCES[dataset.source].read(tree, options))
    records = [with_stated_label(item, options.labels) for item in items if isinstance(item, Record)]
    if in_cohort:
        records = [_with_key(record) for record in records]
    rule = next((item for item in items if isinstance(item, PatientRule)), PatientRule())
    dataset = replace(dataset, inferred=list(rule.inferred) or None)
    stored_series = set() if stored is None else set(stored.arrow["series_id"].drop_null().unique().to_pylist())
    builder = _RowBuilder(dataset, tree, cache, Ids(dataset, key, stored_series), records)
    rows = {record.path: builder.rows(record) for record in records}
    samples = Table.of(SAMPLES, list(chain.from_iterable(rows.values())), parameters=dataset.parameters)
    official = Table.of(OFFICIAL, _official_rows(records, rows), {"samples": samples.digest})

    source_findings = [item for item in items if isinstance(item, Finding)]
    findings = []
    for finding in source_findings + builder.findings():
        sample_id = rows[finding.path][0]["sample_id"] if finding.path in rows else None
        findings.append(replace(finding, dataset=dataset.name, sample_id=sample_id))
    return Reading(dataset, tree, samples, official, tuple(findings), records, rule)


def _official_rows(records: Sequence[Record], rows: Mapping[str, Rows]) -> list[dict[str, Any]]:
    """A row for each sample in each round of the publishers' own splits."""
    official = []
    for record in records:
        for placement in record.official:
            for row in rows[record.path]:
                official.append({"sample_id": row["sample_id"], **vars(placement)})
    return official


def _with_key(record: Record) -> Record:
    """Give a release's record a hashed id too, since only that can join it to a private dataset's."""
    if record.private or record.patient is None:
        return record
    return replace(record, patient_keys=(loose_id(record.patient),))


@lru_cache(maxsize=1)  # all plain masks have the same
def _context(images: tuple[str | None, ...], settings: tuple[str | None, ...]) -> str:
    return value_digest([images, settings])[:16]


class _RowBuilder:
    """Scans all the images and masks of a dataset at once, and then gives each record's rows."""

    def __init__(self, dataset: Dataset, tree: Tree, cache: Cache, ids: Ids, records: Sequence[Record]) -> None:
        self._dataset = dataset
        self._tree = tree
        self._cache = cache
        self._ids = ids
        self._faults: list[Finding] = []
        self._mended: list[str] = []  # a path for each mended box
        self._images = self._scan_images(records)
        self._masks = self._scan_masks(records)

    def rows(self, record: Record) -> Rows:
        """A row for each frame; one in all for an unreadable file, which still binds its patient."""
        scan = self._images[record.path]
        frames = [] if scan.fault else scan.facts["frames"]
        file_row = self._file_row(record, scan) | self._ids.of(record, several_frames=len(frames) > 1)
        if scan.fault:
            message = f"{record.path} cannot be read: {scan.fault}; left out of splits. Replace it with a good copy."
            self._faults.append(Finding("unreadable", message, record.path))
            return [file_row]
        if scan.facts["mask_like"]:
            message = f"{record.path} looks like a mask, not a scan; left out of splits. Name it after its image."
            self._faults.append(Finding("mask-as-image", message, record.path))
        rows = []
        for index, (frame, lesions) in enumerate(zip(frames, self._lesions(record, frames), strict=True)):
            row = file_row | frame | lesions
            if len(frames) > 1:
                row["sample_id"] += f"#{index}"
                row["frame_index"] = index
            rows.append(row)
        return rows

    def findings(self) -> list[Finding]:
        """What was wrong with the files whose rows have been asked for."""
        if not self._mended:
            return self._faults
        message = (
            f"Mended: {counted(len(self._mended), 'annotated box', 'annotated boxes')} with a negative side or beyond "
            f"the frame, as in {min(self._mended)}. Corners were put in order and clipped."
        )
        return [*self._faults, Finding("mended-boxes", message)]

    def _scan_images(self, records: Sequence[Record]) -> dict[str, Scan]:
        axes = self._dataset.axes
        jobs = [Job(scan_image, record.path, (axes,), axes or "") for record in records]
        scans = scan_files(self._tree, jobs, self._cache, f"Reading {self._dataset.name}")
        return {job.name: scan for job, scan in scans.items()}

    def _scan_masks(self, records: Sequence[Record]) -> dict[tuple[str, tuple[str, ...]], Scan]:
        """The scans by a mask's name and the image files that it spans."""
        uses = set()
        for record in records:
            for name in record.masks:
                uses.add((name, record.stack or (record.path,)))
        jobs = {self._mask_job(name, stack): (name, stack) for name, stack in sorted(uses)}
        scans = scan_files(self._tree, jobs, self._cache, "Reading masks")
        return {jobs[job]: scan for job, scan in scans.items()}

    def _mask_job(self, name: str, stack: tuple[str, ...]) -> Job:
        """The job for a mask. One that is no plain picture is laid out after its images, and so depends on them."""
        settings = (self._dataset.axes, self._dataset.segment)
        is_plain = kind_of(self._tree, name) == "picture" and suffix(name) not in PAGED
        beside = () if is_plain else stack
        image_hashes = tuple(self._images[path].file_hash for path in beside)
        return Job(scan_mask, name, (stack, *settings), _context(image_hashes, settings), beside)

    def _lesions(self, record: Record, frames: list[PixelFacts]) -> list[PixelFacts]:
        """The lesions of each frame. Where there is no annotation, or one that cannot be used, nothing is said."""
        try:
            if record.masks:
                stack = record.stack or (record.path,)
                masks = {name: self._masks[name, stack] for name in record.masks}
                if len(stack) > 1:
                    return from_masks(masks, frames, stack.index(record.path), len(stack), self._cache)
                return from_masks(masks, frames, 0, len(frames), self._cache)
            if record.shapes:
                results = [from_shapes(record.shapes, frame, record.path, self._cache) for frame in frames]
                _, mended = results[0]
                self._mended += [record.path] * mended
                return [lesions for lesions, _ in results]
        except Unusable as error:
            message = f"{error.cause}; left out of splits. Fix that, then run busdata audit again."
            self._faults.append(Finding(error.check, message, record.path))
        return [{}] * len(frames)

    def _file_row(self, record: Record, scan: Scan) -> dict[str, Any]:
        """The columns that all the frames of a file share, other than its ids."""
        row: dict[str, Any] = {
            "sample_id": f"{self._dataset.name}/{record.path}",
            "dataset": self._dataset.name,
            "path": record.path,
            "file_hash": scan.file_hash,
            "frame_index": record.frame_index,
            "side": record.side,
            "view": record.view,
            "organ": self._dataset.organ or self._dataset.card.organ,
            "label": record.label,
            "source_label": record.source_label,
            "supervision": "none",
            "mask_paths": record.masks,
        }
        stated = record.spacing or NO_SPACING
        in_file = scan.facts.get("spacing", NO_SPACING)
        for axis, column in enumerate(SPACINGS):
            row[column] = stated[axis] or in_file[axis]
        for header, text in record.columns.items():
            # SQL engines ignore letter case, so a source's `Side` may not stand beside our `side`.
            column = f"table_{header}" if header.lower() in SAMPLES.columns else header
            row[column] = text
        return row
