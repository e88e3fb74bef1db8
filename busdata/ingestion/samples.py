"""Read a dataset: its records become rows, and what cannot be used becomes findings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from busdata.findings import Finding
from busdata.ingestion.annotations import Unusable, from_masks, from_shapes
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.files import scan_files
from busdata.ingestion.ids import Ids
from busdata.ingestion.jobs import Facts, Job
from busdata.ingestion.scan import scan_image, scan_mask
from busdata.kinds import kind_of, suffix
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


@dataclass(frozen=True)
class Reading:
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
    """`stored` is the dataset's table of samples so far, if it has one. `in_cohort`, others share its patient ids."""
    options = dataset.options
    items = list(SOURCES[dataset.source].read(tree, options))
    records = [with_stated_label(item, options.labels) for item in items if isinstance(item, Record)]
    if in_cohort:
        records = [_with_key(record) for record in records]
    rule = next((item for item in items if isinstance(item, PatientRule)), PatientRule())
    dataset = replace(dataset, inferred=list(rule.inferred) or None)
    stored_series = set() if stored is None else set(stored.arrow["series_id"].drop_null().unique().to_pylist())
    reader = _Reader(dataset, tree, cache, Ids(dataset, key, stored_series), records)
    rows = {record.path: reader.rows(record) for record in records}
    samples = Table.of(SAMPLES, [row for frames in rows.values() for row in frames], parameters=dataset.parameters)
    placed = [
        {"sample_id": row["sample_id"], **vars(place)}
        for record in records
        for place in record.official
        for row in rows[record.path]
    ]
    findings = (
        replace(one, dataset=dataset.name, sample_id=rows[one.path][0]["sample_id"] if one.path in rows else None)
        for one in [*(item for item in items if isinstance(item, Finding)), *reader.findings()]
    )
    official = Table.of(OFFICIAL, placed, {"samples": samples.digest})
    return Reading(dataset, tree, samples, official, tuple(findings), records, rule)


def _with_key(record: Record) -> Record:
    """A release's ids are stored as they are, so only a hash can join them to a private dataset's."""
    if record.private or record.patient is None:
        return record
    return replace(record, patient_keys=(loose_id(record.patient),))


@lru_cache(maxsize=1)  # all plain masks have the same
def _context(images: tuple[str | None, ...], settings: tuple[str | None, ...]) -> str:
    return value_digest([images, settings])[:16]


class _Reader:
    def __init__(self, dataset: Dataset, tree: Tree, cache: Cache, ids: Ids, records: Sequence[Record]) -> None:
        self.dataset, self.tree, self.cache, self.ids = dataset, tree, cache, ids
        self.faults: list[Finding] = []
        self.mended: list[str] = []  # a path for each mended box
        jobs = [Job(scan_image, record.path, (dataset.axes,), dataset.axes or "") for record in records]
        self.images = {job.name: scan for job, scan in scan_files(tree, jobs, cache, f"Reading {dataset.name}").items()}
        stacks = {(name, record.stack or (record.path,)) for record in records for name in record.masks}
        masks = {self._mask_job(*stack): stack for stack in sorted(stacks)}
        self.masks = {masks[job]: scan for job, scan in scan_files(tree, masks, cache, "Reading masks").items()}

    def rows(self, record: Record) -> list[Facts]:
        """One for each frame; one in all for an unreadable file, which still binds its patient."""
        scan = self.images[record.path]
        frames = scan.facts["frames"] if not scan.fault else []
        spacing = zip(record.spacing or [None] * 3, scan.facts.get("spacing", [None] * 3), strict=True)
        row = self._described(record) | self.ids.of(record, len(frames) > 1) | {"file_hash": scan.file_hash}
        row |= {name: given or found for name, (given, found) in zip(SPACINGS, spacing, strict=True)}
        if scan.fault:
            message = f"{record.path} cannot be read: {scan.fault}; left out of splits. Replace it with a good copy."
            self.faults.append(Finding("unreadable", message, record.path))
            return [row]
        if scan.facts["mask_like"]:
            message = f"{record.path} looks like a mask, not a scan; left out of splits. Name it after its image."
            self.faults.append(Finding("mask-as-image", message, record.path))
        rows = [row | frame | lesions for frame, lesions in zip(frames, self._lesions(record, frames), strict=True)]
        if len(rows) == 1:
            return rows
        return [one | {"sample_id": f"{row['sample_id']}#{at}", "frame_index": at} for at, one in enumerate(rows)]

    def findings(self) -> list[Finding]:
        message = (
            f"Mended: {counted(len(self.mended), 'annotated box', 'annotated boxes')} with a negative side or beyond "
            f"the frame, as in {min(self.mended, default='')}. Corners were put in order and clipped."
        )
        return self.faults + [Finding("mended-boxes", message)] * bool(self.mended)

    def _mask_job(self, name: str, stack: tuple[str, ...]) -> Job:
        """A mask that is no plain picture is laid out after its images, so its facts depend on them."""
        settings = (self.dataset.axes, self.dataset.segment)
        plain = kind_of(self.tree, name) == "picture" and suffix(name) not in PAGED
        beside = () if plain else stack
        context = _context(tuple(self.images[path].file_hash for path in beside), settings)
        return Job(scan_mask, name, (stack, *settings), context, beside)

    def _lesions(self, record: Record, frames: list[Facts]) -> list[Facts]:
        try:
            if record.masks:
                stack = record.stack or (record.path,)
                start, total = (stack.index(record.path), len(stack)) if len(stack) > 1 else (0, len(frames))
                return from_masks(
                    {name: self.masks[name, stack] for name in record.masks}, frames, start, total, self.cache
                )
            if record.shapes:
                drawn = [from_shapes(record.shapes, frame, record.path, self.cache) for frame in frames]
                self.mended += [record.path] * drawn[0][1]
                return [facts for facts, _ in drawn]
        except Unusable as error:
            message = f"{error.cause}; left out of splits. Fix that, then run busdata audit again."
            self.faults.append(Finding(error.check, message, record.path))
        return [{}] * len(frames)

    def _described(self, record: Record) -> Facts:
        # SQL engines ignore letter case, so a source's `Side` may not stand beside our `side`.
        own = {f"table_{key}" if key.lower() in SAMPLES.columns else key: text for key, text in record.columns.items()}
        return own | {
            "sample_id": f"{self.dataset.name}/{record.path}",
            "dataset": self.dataset.name,
            "path": record.path,
            "frame_index": record.frame_index,
            "side": record.side,
            "view": record.view,
            "organ": self.dataset.organ or self.dataset.card.organ,
            "label": record.label,
            "source_label": record.source_label,
            "supervision": "none",
            "mask_paths": record.masks,
        }
