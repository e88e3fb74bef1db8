"""Giving a patient, from the path, to images for which no table or header has one."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from busdata.findings import Finding
from busdata.names import bare, fold, parent
from busdata.sources.folder.facts import Join
from busdata.sources.folder.folder_names import may_identify, people_in
from busdata.sources.folder.owners import PATIENT, owners_in_paths
from busdata.sources.folder.paths import side_and_view
from busdata.sources.folder.patient_folders import FEW, Names, owners_of_folders
from busdata.sources.folder.patient_names import is_sure_id, owners_in_names
from busdata.sources.record import Record
from busdata.wording import counted

PATIENT_FOLDER = re.compile(r"(?:^|/)((?:patient|subject)[ _-]*\d+)/", re.IGNORECASE)
_MOST_STATED = 3  # one patient may be filed under a few ids; a folder that holds more is a batch


def owners_of_images(images: Collection[str], views: Mapping[str, str], renamed: Collection[str]) -> dict[str, Names]:
    """The ids in each image's path. A view that names its patient or its side needs its folder's only beside stills."""
    in_paths = owners_in_paths(set(views.values()))
    takes = {(parent(image), views.get(image, image)) for image in images}
    in_folders = owners_of_folders(Counter(folder for folder, _ in takes))
    in_names = _in_names({one: views.get(one, bare(one)) for one in images if one not in renamed}, in_folders)
    of_stills = {one for image in images if image not in views for one in in_folders.get(parent(image), ())}
    owners = {}
    for image in images:
        own = in_paths.get(views[image], ()) if image in views else ()
        around = in_folders.get(parent(image), ())
        if own and of_stills.isdisjoint(around) and (PATIENT.match(own[0]) or any(side_and_view(views[image]))):
            around = ()
        named = None if own else PATIENT_FOLDER.search(image)
        ids = own + around if own else in_names.get(image, around)
        owners[image] = (named[1],) if named else tuple(dict.fromkeys(ids))
    return owners


def _in_names(takes: Mapping[str, str], in_folders: Mapping[str, Names]) -> dict[str, Names]:
    """The name's id with the folder's. An id outranks a date, and a word that many patients' files have is no name."""
    of_takes = owners_in_names(set(takes.values()))
    owners = {image: of_takes[take] for image, take in takes.items() if take in of_takes}
    around = {image: in_folders.get(parent(image), ()) for image in owners}
    spread = Counter(one for one, folder in {(fold(owners[image]), around[image]) for image in owners} if folder)
    most = min(FEW, len(set(in_folders.values())) // 2)

    def ids(owner: str, folder: Names) -> Names:
        if not folder or is_sure_id(owner):
            return (*folder, owner) if any(map(people_in, folder)) else (owner,)
        return (*folder, owner) if (owner.isalpha() or PATIENT.match(owner)) and spread[fold(owner)] <= most else folder

    return {image: ids(owner, around[image]) for image, owner in owners.items()}


def with_guesses(records: Sequence[Record], owners: Mapping[str, Sequence[str]]) -> list[Record]:
    """`owners` are the ids in each image's path. An image joins the known patients of those that share one."""
    known = defaultdict(set)
    for record in records:
        for owner in owners.get(record.path, ()) if record.patient else ():
            known[fold(owner)].add((record.patient == record.hospital_id, str(record.patient)))

    def guess(record: Record, own: Sequence[str]) -> Record:
        stated = sorted({one for owner in own for one in known[fold(owner)]})
        in_tables = [patient for in_header, patient in stated if not in_header]
        series = [f"series/{record.series}"] if record.series else []  # a table's series binds whatever is guessed
        patient, *aliases = dict.fromkeys([*in_tables, *own, *(patient for _, patient in stated), *series])
        return replace(record, patient=patient, aliases=tuple(aliases), guessed=True)

    unknown = (record.path for record in records if not record.patient)
    ids = {path: [one for one in owners.get(path, ()) if len(known[fold(one)]) <= _MOST_STATED] for path in unknown}
    return [guess(record, ids[record.path]) if ids.get(record.path) else record for record in records]


def with_discretion(records: Sequence[Record], join: Join) -> list[Record]:
    """A guess that may hold a name or a hospital's number is private, and a patient's folder is no class."""
    guessed, stated = [one for one in records if one.guessed], {one.patient for one in records if not one.guessed}
    guesses = {(one.patient or "", *one.aliases) for one in guessed}
    private = {ids[0] for ids in guesses if any(map(may_identify, ids))} - stated

    @cache
    def is_patients(folder: str, *ids: str | None) -> bool:
        return not {fold(one or "") for one in ids}.isdisjoint(map(fold, people_in(folder)))

    def discreet(record: Record) -> Record:
        labelled = record.label or (record.path in join.facts and "label" in join.facts[record.path].values)
        if record.source_label and not labelled and is_patients(record.source_label, record.patient, *record.aliases):
            record = replace(record, source_label=None)
        return replace(record, private=True) if record.patient in private else record

    return [discreet(record) if record.guessed else record for record in records]


def report_guesses(records: Sequence[Record]) -> Iterator[Finding]:
    if guessed := [record for record in records if record.guessed]:
        patients = counted(len({record.patient for record in guessed}), "patient")
        message = (
            f"The paths of {counted(len(guessed), 'file')}, such as {guessed[0].path}, were taken to name {patients}. "
            "To be sure of them, list the files in a table with a patient column."
        )
        yield Finding("guessed-patients", message, guessed[0].path)
