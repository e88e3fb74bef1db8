"""Build each image's record from what its path, its header and the tables say about it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import bare, fold, is_picture, parent
from busdata.sources.contents import Contents
from busdata.sources.folder.identities import Identity
from busdata.sources.folder.masks import Pairing
from busdata.sources.folder.paths import case_folder, side_and_view, side_in_table
from busdata.sources.folder.patient_rows import ImageDetails
from busdata.sources.folder.series import FileSeries, series_by_file
from busdata.sources.folder.tables import Join, TableFacts
from busdata.sources.labels import class_folders, label_in_table
from busdata.sources.record import LESION_FREE, Label, Record, Shapes, series_key
from busdata.sources.tree import Tree
from busdata.wording import counted

PatternFields = Mapping[str, Mapping[str, str]]  # by image, the fields that the user's patterns give

_NO_DETAILS = ImageDetails()
_LESIONS = ("benign", "malignant")


def image_details(
    pairing: Pairing, contents: Contents, all_series: Sequence[FileSeries], pattern_fields: PatternFields
) -> dict[str, ImageDetails]:
    """Gather what is known of each image before the tables are read.

    For the side and the view, a pattern outranks a header, and a header outranks the words in a path.
    """
    series_of = series_by_file(all_series)
    details = {}
    for image in pairing.masks:
        series = series_of.get(image)
        header = contents.headers.get(image)
        fields = pattern_fields.get(image, {})
        side, view = side_and_view(series.name if series else bare(image))
        if header:
            side = header.side or side
            view = header.view or view
        details[image] = ImageDetails(
            pattern_patient=fields.get("patient"),
            hospital_id=header.patient_id if header else None,
            side=_side(fields["side"]) if "side" in fields else side,
            view=fields.get("view", view),
            series=series.id if series else None,
            study_date=header.study_date if header else None,
            has_header=header is not None,
        )
    return details


@dataclass(frozen=True)
class RecordInputs:
    """All that has been found out about a folder's images."""

    pairing: Pairing
    contents: Contents
    all_series: Sequence[FileSeries]
    details: Mapping[str, ImageDetails]
    pattern_fields: PatternFields
    join: Join
    identities: Mapping[str, Identity]


def build_records(tree: Tree, inputs: RecordInputs) -> list[Record]:
    """A record for each image, in the order of their paths."""
    images = inputs.pairing.masks
    classes = class_folders(images, tree.name, inputs.join.labels)
    series_of = series_by_file(inputs.all_series)
    views = {image for image in images if image in series_of or not inputs.contents.is_still(image)}
    label_of_word = cache(partial(label_in_table, labels=inputs.join.labels))
    records = []
    for image, masks in sorted(images.items()):
        label, source_label = classes[parent(image)]
        identity = vars(inputs.identities[image])
        record = Record(
            image, tuple(sorted(masks)), label, source_label, private=True, series_from="pattern", **identity
        )
        record = _with_side_and_view(record, inputs, image in views)
        record = _with_written_labels(record, inputs, label_of_word)
        if image in views:
            record = _with_series_as_key(record)
        if image in inputs.join.facts:
            record = _with_facts(record, inputs.join.facts[image])
        records.append(record)
    _bind_stray_frames(records)
    _unify_series_spellings(records)
    _separate_shared_series(records)
    for at, record in enumerate(records):
        if record.path in views:
            records[at] = _in_series(record, series_of.get(record.path))
    _add_stacks(records)
    _drop_false_classes(records, inputs)
    return records


def _side(written: str) -> str:
    return side_in_table(written) or written


def _with_side_and_view(record: Record, inputs: RecordInputs, is_view: bool) -> Record:
    """Add the side and the view. A plain picture's -l may mean anything, so it counts only if a row or pattern does."""
    details = inputs.details.get(record.path, _NO_DETAILS)
    if details.has_header or is_view or inputs.join.about(record.path).by_patient:
        return replace(record, side=details.side, view=details.view)
    fields = inputs.pattern_fields.get(record.path, {})
    if "side" in fields:
        record = replace(record, side=details.side)
    if "view" in fields:
        record = replace(record, view=details.view)
    return record


def _with_written_labels(record: Record, inputs: RecordInputs, label_of_word: Callable[[str], Label | None]) -> Record:
    """Add the label that the user's pattern gives, and then that of the tables."""
    fields = inputs.pattern_fields.get(record.path, {})
    facts = inputs.join.about(record.path)
    if "label" in fields:
        written = fields["label"]
        record = _with_label(record, written, label_of_word(written), "its name")
    if "label" in facts.values:
        written = facts.values["label"]
        record = _with_label(record, written, label_of_word(written), facts.origins["label"])
    return record


def _with_label(record: Record, written: str, label: Label | None, origin: str) -> Record:
    if label and record.label and label != record.label:
        raise BusdataError(
            f"{record.path} lies in the folder {record.source_label}, but {origin} calls it '{written}'. "
            "Move the file or correct its label."
        )
    return replace(record, label=label or record.label, source_label=written)


def _with_series_as_key(record: Record) -> Record:
    """Move a pattern's series among the patient's keys, where it binds the file but leaves it its own series."""
    if record.series is None:
        return record
    return replace(record, series=None, patient_keys=(*record.patient_keys, series_key(record.series)))


def _bind_stray_frames(records: list[Record]) -> None:
    """Give a still its pattern's series as a key too, where the rest of its clip may have only that key.

    The rest may be a video or a folder of frames, in this dataset or in another part's.
    """
    keys = {key for record in records for key in record.patient_keys}
    for at, record in enumerate(records):
        if record.series and record.series_from == "pattern":
            key = series_key(record.series)
            if key in keys or (not record.patient and case_folder(parent(record.path))):
                records[at] = replace(record, patient_keys=(*record.patient_keys, key))


def _with_facts(record: Record, facts: TableFacts) -> Record:
    """Add the tables' series, side, view and other columns."""
    if "series" in facts.values:
        record = replace(_with_series_as_key(record), series=facts.values["series"], series_from="id")
    return replace(
        record,
        side=_side(facts.values["side"]) if "side" in facts.values else record.side,
        view=facts.values.get("view", record.view),
        columns={header: "; ".join(values) or None for header, values in facts.columns.items()},
    )


def _unify_series_spellings(records: list[Record]) -> None:
    """Give series that differ only in letter case, spacing or the encoding of an accent the spelling first met."""
    spellings: dict[str, str] = {}
    for at, record in enumerate(records):
        if record.series:
            key = "".join(fold(record.series).split())
            spelling = spellings.setdefault(key, record.series)
            if spelling != record.series:
                records[at] = replace(record, series=spelling)


def _separate_shared_series(records: list[Record]) -> None:
    """Put the patient before each series id if two patients share one, as scanners number each patient's from 1."""
    patients_of = defaultdict(set)
    for record in records:
        if record.series and record.patient:
            patients_of[record.series].add(record.patient)
    if all(len(patients) == 1 for patients in patients_of.values()):
        return
    for at, record in enumerate(records):
        if record.series and record.patient:
            records[at] = replace(record, series=f"{record.patient}/{record.series}")


def _in_series(record: Record, series: FileSeries | None) -> Record:
    """Place a volume, a video or one file of a `series`.

    A table's series may be a study of several views. It outranks their own only where no patient binds them.
    """
    stated = None if record.patient else record.series
    if series is None:
        return replace(record, series=stated)
    return replace(
        record,
        series=stated or series.id,
        series_from="folder" if stated is None and is_picture(record.path) else "id",
        frame_index=series.frames[record.path],
        spacing=(None, None, series.step_mm) if series.step_mm else None,
    )


def _add_stacks(records: list[Record]) -> None:
    """Make one stack of the slices that share a mask volume, and of the stills that share a DICOM segmentation."""
    sharing = defaultdict(list)
    for record in sorted(records, key=lambda record: record.frame_index or 0):
        for mask in record.masks:
            if not is_picture(mask) and (record.frame_index is not None or record.study):
                sharing[mask, record.series].append(record.path)
    stack_of = {}
    for paths in sharing.values():
        if len(paths) > 1:
            stack_of.update(dict.fromkeys(paths, tuple(paths)))
    for at, record in enumerate(records):
        if record.path in stack_of:
            records[at] = replace(record, stack=stack_of[record.path])


def _drop_false_classes(records: list[Record], inputs: RecordInputs) -> None:
    """Withdraw the class that a folder gave if it holds one patient or one view, and so says nothing of a lesion."""
    by_folder = defaultdict(list)
    for at, record in enumerate(records):
        if not record.source_label or record.label:
            continue
        in_table = "label" in inputs.join.about(record.path).values
        in_pattern = "label" in inputs.pattern_fields.get(record.path, ())
        if not (in_table or in_pattern):
            by_folder[record.source_label].append(at)
    for folder, positions in by_folder.items():
        patients = {records[at].patient for at in positions} - {None}
        if len(patients) == 1 or any(side_and_view(folder)):
            for at in positions:
                records[at] = replace(records[at], source_label=None)


def settle_unmasked(
    records: Sequence[Record], inherited: Collection[str], doubtful: Collection[str], lesion_free: bool
) -> tuple[list[Record], list[Finding]]:
    """Decide what may be said of each image that has no annotation.

    A breast's lesion need not show in each of its views, so a view without a mask does not inherit its label.

    Args:
        records: Those of the whole dataset.
        inherited: The volumes, videos and slices that got their label from a row for their breast or patient. A still
            was taken to show the lesion, and keeps it.
        doubtful: Images with an annotation that could not be used. They are never taken for lesion-free.
        lesion_free: The user says that images without a mask show no lesion.
    """
    marked = list(filter(_marks_a_lesion, records))
    marked_views = set(map(_view, marked))
    marked_breasts = {_breast(record) for record in marked if record.patient}
    empty = Shapes(boxes=()) if marked and all(map(_has_only_boxes, marked)) else LESION_FREE
    settled, contradicted, unlabelled = [], [], []
    for record in records:
        if record.masks or record.shapes or record.path in doubtful:
            settled.append(record)
            continue
        in_marked_view = _view(record) in marked_views
        shown_elsewhere = not in_marked_view and _breast(record) in marked_breasts
        if not lesion_free:
            if shown_elsewhere and record.path in inherited and record.label != "normal":
                unlabelled.append(record)
                record = replace(record, label=None, source_label=None)
        elif in_marked_view:
            record = replace(record, shapes=empty)
        elif shown_elsewhere or not (record.label or record.source_label):
            record = replace(record, shapes=empty, label="normal", source_label=None)
        elif record.label not in _LESIONS:
            record = replace(record, shapes=empty)
        else:
            contradicted.append(record)
        settled.append(record)
    return settled, list(_unmasked_findings(contradicted, unlabelled))


def _marks_a_lesion(record: Record) -> bool:
    return bool(record.masks or (record.shapes and (record.shapes.polygons or record.shapes.boxes)))


def _has_only_boxes(record: Record) -> bool:
    return not record.masks and record.shapes is not None and record.shapes.polygons is None


def _view(record: Record) -> tuple[str | None, str | None]:
    """A key that the frames of one series share."""
    return (record.series, None) if record.frame_index is not None else (None, record.path)


def _breast(record: Record) -> tuple[str | None, str | None, str | None]:
    """A key for a breast and its label, since the mask of a benign lesion does not account for a malignant one."""
    return record.patient, record.side, record.label or record.source_label


def _unmasked_findings(contradicted: list[Record], unlabelled: list[Record]) -> Iterator[Finding]:
    if contradicted:
        path = contradicted[0].path
        message = (
            f"{_scans_have(contradicted)} no mask, but a label that tells of a lesion, such as {path}; "
            "left unannotated despite --lesion-free. Add the mask, or correct the label."
        )
        yield Finding("annotation", message, path)
    if unlabelled:
        path = unlabelled[0].path
        message = (
            f"{_scans_have(unlabelled)} no mask while another of the same breast has one, such as {path}. "
            "A volume or video may miss the lesion, so the table's label is not used for it. "
            "Add masks, or give --lesion-free if such scans show no lesion."
        )
        yield Finding("annotation", message, path)


def _scans_have(records: list[Record]) -> str:
    return counted(len(set(map(_view, records))), "scan has", "scans have")
