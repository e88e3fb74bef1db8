"""Putting together what its path, its header and the tables say about each image."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from busdata.errors import BusdataError
from busdata.names import bare, fold, is_picture, parent
from busdata.sources.folder.contents import Contents
from busdata.sources.folder.facts import Facts, Join
from busdata.sources.folder.paths import side_and_view, side_in_table
from busdata.sources.folder.patient_rows import Subject
from busdata.sources.folder.patients import Identity
from busdata.sources.folder.sweeps import Sweep
from busdata.sources.labels import class_folders, label_in_table
from busdata.sources.masks import Pairing
from busdata.sources.record import Label, Record, series_key
from busdata.sources.tree import Tree

_NO_FACTS = Facts()


def subjects_of(
    pairing: Pairing, contents: Contents, sweeps: Sequence[Sweep], named: Mapping[str, Mapping[str, str]]
) -> dict[str, Subject]:
    """What is known of each image before the tables are read. `named` are the fields of the user's patterns.

    For the side and the view, a pattern outranks a header, and a header outranks the words in a path.
    """
    sweep_of = {name: sweep for sweep in sweeps for name in sweep.frames}
    subjects = {}
    for image in pairing.masks:
        sweep, header, fields = sweep_of.get(image), contents.headers.get(image), named.get(image, {})
        side, view = side_and_view(sweep.name if sweep else bare(image))
        subject = Subject(side=side, view=view, sweep=sweep.id if sweep else None)
        if header:
            subject = replace(subject, side=header.side or side, view=header.view or view, has_header=True)
            subject = replace(subject, hospital_id=header.patient_id, study_date=header.study_date)
        if fields:
            side = _side(fields["side"]) if "side" in fields else subject.side
            subject = replace(subject, side=side, view=fields.get("view", subject.view), named=fields.get("patient"))
        subjects[image] = subject
    return subjects


@dataclass(frozen=True)
class Known:
    """All that has been found out about a folder's images."""

    pairing: Pairing
    contents: Contents
    sweeps: Sequence[Sweep]
    subjects: Mapping[str, Subject]
    named: Mapping[str, Mapping[str, str]]
    join: Join
    identities: Mapping[str, Identity]


def describe(tree: Tree, known: Known) -> list[Record]:
    """A record for each image."""
    join = known.join
    classes = class_folders(known.pairing.masks, tree.name, join.labels)
    sweep_of = {name: sweep for sweep in known.sweeps for name in sweep.frames}
    views = {image for image in known.pairing.masks if image in sweep_of or not known.contents.is_still(image)}
    label_of_word = cache(partial(label_in_table, labels=join.labels))
    records = []
    for image, masks in sorted(known.pairing.masks.items()):
        subject, facts = known.subjects.get(image, Subject()), join.facts.get(image)
        fields = known.named.get(image, {})
        label, source_label = classes[parent(image)]
        record = Record(
            image,
            tuple(sorted(masks)),
            label,
            source_label,
            private=True,
            series_from="pattern",
            **vars(known.identities[image]),
        )
        if subject.has_header or image in views or (facts and facts.by_patient):  # a picture's -l may mean anything
            record = replace(record, side=subject.side, view=subject.view)
        if "side" in fields:
            record = replace(record, side=subject.side)
        if "view" in fields:
            record = replace(record, view=subject.view)
        if "label" in fields:
            record = _with_label(record, fields["label"], label_of_word(fields["label"]), "its name")
        if facts and "label" in facts.values:
            written = facts.values["label"]
            record = _with_label(record, written, label_of_word(written), facts.origins["label"])
        if image in views:
            record = _with_series_as_key(record)
        records.append(_with_facts(record, facts) if facts else record)
    records = _with_distinct_series(_with_one_spelling(records))
    records = _with_stacks([_in_series(one, sweep_of.get(one.path), one.path in views) for one in records])
    return _without_patient_folders(records, known)


def _side(written: str) -> str:
    return side_in_table(written) or written


def _with_label(record: Record, written: str, label: Label | None, origin: str) -> Record:
    if label and record.label and label != record.label:
        raise BusdataError(
            f"{record.path} lies in the folder {record.source_label}, but {origin} calls it '{written}'. "
            "Move the file or correct its label."
        )
    return replace(record, label=label or record.label, source_label=written)


def _with_series_as_key(record: Record) -> Record:
    """A pattern's series binds the file, but does not take the place of the one that it has."""
    if record.series is None:
        return record
    return replace(record, series=None, patient_keys=(*record.patient_keys, series_key(record.series)))


def _with_facts(record: Record, facts: Facts) -> Record:
    if "series" in facts.values:
        record = replace(_with_series_as_key(record), series=facts.values["series"], series_from="id")
    return replace(
        record,
        side=_side(facts.values["side"]) if "side" in facts.values else record.side,
        view=facts.values.get("view", record.view),
        columns={header: "; ".join(values) or None for header, values in facts.columns.items()},
    )


def _with_one_spelling(records: list[Record]) -> list[Record]:
    """Series that differ only in letter case, spacing or the encoding of an accent are one, spelt as first met."""
    spellings: dict[str, str] = {}
    for at, record in enumerate(records):
        if record.series:
            spelling = spellings.setdefault("".join(fold(record.series).split()), record.series)
            records[at] = record if spelling == record.series else replace(record, series=spelling)
    return records


def _with_distinct_series(records: list[Record]) -> list[Record]:
    """Scanners number series from 1 for each patient, so a series id that two patients share is not one series."""
    owners = {(record.series, record.patient) for record in records if record.series and record.patient}
    if len(owners) == len({series for series, _ in owners}):
        return records
    return [
        replace(record, series=f"{record.patient}/{record.series}") if record.patient and record.series else record
        for record in records
    ]


def _in_series(record: Record, sweep: Sweep | None, is_view: bool) -> Record:
    """A table's series may be a study of several views. It outranks their own where no patient binds them."""
    if not is_view:
        return record
    series = None if record.patient else record.series
    if sweep is None:
        return replace(record, series=series)
    spacing = (None, None, sweep.step_mm) if sweep.step_mm else None
    record = replace(record, series_from="folder" if series is None and is_picture(record.path) else "id")
    return replace(record, series=series or sweep.id, frame_index=sweep.frames[record.path], spacing=spacing)


def _with_stacks(records: list[Record]) -> list[Record]:
    """Slices that share a mask volume are its frames, and so are stills that share a DICOM segmentation."""
    sharing = defaultdict(list)
    for record in sorted(records, key=lambda record: record.frame_index or 0):
        for mask in record.masks:
            if not is_picture(mask) and (record.frame_index is not None or record.study):
                sharing[mask, record.series].append(record.path)
    stacks = {path: stack for stack in map(tuple, sharing.values()) if len(stack) > 1 for path in stack}
    return [replace(record, stack=stacks[record.path]) if record.path in stacks else record for record in records]


def _without_patient_folders(records: list[Record], known: Known) -> list[Record]:
    """A folder that holds one patient or one view is no class, and says nothing of a lesion."""
    by_folder = defaultdict(list)
    for at, record in enumerate(records):
        is_written = "label" in known.join.facts.get(record.path, _NO_FACTS).values
        if record.source_label and not (record.label or is_written or "label" in known.named.get(record.path, ())):
            by_folder[record.source_label].append(at)
    for folder, positions in by_folder.items():
        patients = {records[at].patient for at in positions} - {None}
        if len(patients) == 1 or any(side_and_view(folder)):
            for at in positions:
                records[at] = replace(records[at], source_label=None)
    return records
