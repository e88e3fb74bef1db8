"""Putting together what its path, its header and the tables say about each image."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from busdata.errors import BusdataError
from busdata.names import bare, fold, is_picture, parent
from busdata.sources.exported import exported_files
from busdata.sources.folder.contents import Contents
from busdata.sources.folder.facts import Facts, Join
from busdata.sources.folder.guesses import PATIENT_FOLDER, owners_of_images, with_discretion, with_guesses
from busdata.sources.folder.paths import side_and_view, side_in_table
from busdata.sources.folder.patient_rows import Subject
from busdata.sources.folder.sweeps import Sweep
from busdata.sources.labels import class_folders, label_in_table
from busdata.sources.masks import Pairing
from busdata.sources.record import Record
from busdata.sources.tree import Tree

_label_in_table = cache(label_in_table)


def subjects_of(pairing: Pairing, contents: Contents, sweeps: Sequence[Sweep]) -> dict[str, Subject]:
    """A header outranks a path."""
    sweep_of = {name: sweep for sweep in sweeps for name in sweep.frames}
    subjects = {}
    for image in pairing.masks:
        sweep, header = sweep_of.get(image), contents.headers.get(image)
        side, view = side_and_view(sweep.name if sweep else bare(image))
        if header:
            side, view = header.side or side, header.view or view
        subjects[image] = Subject(None, header.patient_id if header else None, side, view, sweep.id if sweep else None)
    return subjects


def describe(
    tree: Tree,
    pairing: Pairing,
    contents: Contents,
    sweeps: Sequence[Sweep],
    subjects: Mapping[str, Subject],
    join: Join,
) -> list[Record]:
    classes = class_folders(pairing.masks, tree.name)
    sweep_of = {name: sweep for sweep in sweeps for name in sweep.frames}
    views = {image: bare(image) for image in pairing.masks if not contents.is_still(image)}
    views |= {image: sweep.name for image, sweep in sweep_of.items()}
    records = []
    for image, masks in sorted(pairing.masks.items()):
        header, subject, facts = contents.headers.get(image), subjects.get(image, Subject()), join.facts.get(image)
        record = Record(image, tuple(sorted(masks)), *classes[parent(image)], private=join.private)
        if header:
            record = replace(record, hospital_id=header.patient_id, study=header.study_uid)
        if header or image in views or (facts and facts.by_patient):  # the -l of a picture may mean anything
            record = replace(record, side=subject.side, view=subject.view)
        if facts:
            record = _with_facts(record, facts)
        records.append(record if record.patient else replace(record, patient=_own_patient(record, join)))
    owners = owners_of_images(pairing.masks, views, exported_files(tree))
    spellings: dict[str, str] = {}
    records = [_with_one_spelling(record, spellings) for record in records]
    records = [_with_one_spelling(one, spellings) for one in with_guesses(records, owners)]
    records = [_in_series(one, sweep_of.get(one.path), one.path in views) for one in _with_distinct_series(records)]
    records = _with_stacks(with_discretion(records, join))
    return _without_patient_folders(records, join) if join.private else records


def _own_patient(record: Record, join: Join) -> str | None:
    """Of an image to which no table gives one."""
    named = None if join.has_patients else PATIENT_FOLDER.search(record.path)
    return named[1] if named else record.hospital_id


def _with_facts(record: Record, facts: Facts) -> Record:
    written, side = facts.values.get("label"), facts.values.get("side")
    label = _label_in_table(written) if written else None
    if label and record.label and label != record.label:
        raise BusdataError(
            f"{record.path} lies in the folder {record.source_label}, but {facts.origins['label']} calls it "
            f"'{written}'. Move the file or correct the table."
        )
    return replace(
        record,
        label=label or record.label,
        source_label=written or record.source_label,
        patient=facts.values.get("patient"),
        series=facts.values.get("series"),
        side=(side_in_table(side) or side) if side else record.side,
        view=facts.values.get("view", record.view),
        columns={header: "; ".join(values) or None for header, values in facts.columns.items()},
    )


def _with_one_spelling(record: Record, spellings: dict[str, str]) -> Record:
    """Ids that differ only in letter case, spacing or the encoding of an accent are one id, spelt as first met."""

    def spelt(kind: str, text: str | None) -> str | None:
        return text and spellings.setdefault(kind + "".join(fold(text).split()), text)

    patient, series = spelt("patient", record.patient), spelt("series", record.series)
    same = (patient, series) == (record.patient, record.series)
    return record if same else replace(record, patient=patient, series=series)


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


def _without_patient_folders(records: list[Record], join: Join) -> list[Record]:
    """A folder that holds one patient or one view is no class, and says nothing of a lesion."""
    patients = defaultdict(set)
    for record in records:
        patients[record.source_label].add(record.patient)
    named = {name for name, found in patients.items() if len(found - {None}) < 2 or any(side_and_view(name or ""))}
    return [without_folder_name(one, join) if one.source_label in named else one for one in records]


def without_folder_name(record: Record, join: Join) -> Record:
    """In a hospital's export, a folder that is no known label may bear a patient's name."""
    in_table = record.path in join.facts and "label" in join.facts[record.path].values
    return replace(record, source_label=None) if join.private and not (record.label or in_table) else record
