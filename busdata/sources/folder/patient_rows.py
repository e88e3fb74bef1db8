"""Matching a table without file names to images, by patient, side and view."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from busdata.errors import BusdataError
from busdata.names import PATIENT_WORDS, ancestors, bare, basename, exact_id, is_placeholder, loose_id, stem, words
from busdata.sources.columns import candidates, label_column, mask_columns, names_pictures, patient_column
from busdata.sources.folder.paths import dates_in, side_and_view, side_in_table, view_in_table
from busdata.sources.rows import Match
from busdata.sources.table import Row, Table, known

_LONG_NUMBER = 5  # digits; a shorter number in a name may as well count frames or visits


@dataclass(frozen=True)
class Subject:
    """What is known of an image from its header, its path and the tables that name it."""

    patient: str | None = None  # from a table
    hospital_id: str | None = None
    side: str | None = None
    view: str | None = None
    sweep: str | None = None  # the series of which it is one frame
    named: str | None = None  # the patient that the user's pattern gives
    study_date: str | None = None
    has_header: bool = False


def match_patients(table: Table, subjects: Mapping[str, Subject]) -> Match | None:
    """A row speaks for the images of its side and view. The patient's other images learn only whose they are."""
    column = patient_column(table)
    others = set(range(len(table.columns))).difference(mask_columns(table))
    if column is None or any(names_pictures(table, at) for at in others):
        return None
    ids = {row: "" if is_placeholder(row.cells[column]) else exact_id(row.cells[column]) for row in table.rows}
    images = _images_by_id(set(ids.values()) - {""}, subjects)
    if not images:
        return None
    _refuse_wide(table)
    match, counts = Match(column, by_patient=True), Counter(ids.values())
    for row, patient in ids.items():
        side, view = _side_and_view(table, row)
        found = images.get(patient, [])
        only_view = counts[patient] == 1 and len({subjects[image].sweep or image for image in found}) == 1
        fits = {image: _fits(side, view, subjects[image]) for image in found}
        fitting = {image for image in found if fits[image] or (fits[image] is None and only_view)}
        match.unplaced += [(row, image) for image in found if fits[image] is None]
        match.images += [(row, image) for image in found if image in fitting]
        match.relatives += [(row, image) for image in found if image not in fitting]
        if side is None and {subjects[image].side for image in fitting} >= {"left", "right"}:
            match.sideless.add(row)
        if all(fit is False for fit in fits.values()):
            match.without_file.append(row)
    _choose_visits(table, match, subjects)
    _refuse_lost_zeros(table, ids, images, subjects)
    return match


def _choose_visits(table: Table, match: Match, subjects: Mapping[str, Subject]) -> None:
    """Where rows of several dates fit an image, only that of its own date speaks for it."""
    column = next(iter(candidates(table, "date")), None)
    if column is None:
        return
    rows_of = defaultdict(list)
    for row, image in match.images:
        rows_of[image].append(row)
    label = label_column(table)
    others = set()
    for image, rows in rows_of.items():
        if len({row.cells[column] for row in rows}) == 1:
            continue
        dates = dates_in(subjects[image].study_date or "") or dates_in(image)
        own = [row for row in rows if dates & dates_in(row.cells[column])]
        if len({row.cells[column] for row in own}) == 1:
            others |= {(row, image) for row in rows if row not in own}
        elif label is not None and len({row.cells[label].casefold() for row in rows}) > 1:
            others |= {(row, image) for row in rows}
            match.undated.append((rows[0], image))
    match.relatives += [pair for pair in match.images if pair in others]
    match.images = [pair for pair in match.images if pair not in others]


def _fits(side: str | None, view: str | None, subject: Subject) -> bool | None:
    """None if the image's side or view is unknown."""
    pairs = ((None if side == "both" else side, subject.side), (view, subject.view and view_in_table(subject.view)[1]))
    if any(stated and own and stated != own for stated, own in pairs):
        return False
    return None if any(stated and not own for stated, own in pairs) else True


def _side_and_view(table: Table, row: Row) -> tuple[str | None, str | None]:
    side, view = (next((known(row.cells[at]) for at in candidates(table, name)), None) for name in ("side", "view"))
    if side and not side_in_table(side):
        raise BusdataError(f"{table.where(row)}: the side '{side}' is not understood. Write left, right or both.")
    side_of_view, view = view_in_table(view) if view else (None, None)
    return side_in_table(side) if side else side_of_view, view


def _images_by_id(ids: set[str], subjects: Mapping[str, Subject]) -> dict[str, list[str]]:
    """By the first way that fits. Once one has, a later way no longer takes 1.png for patient 1."""
    by_words = {words(one): one for one in ids if any(map(str.isdigit, one))}
    by_key = {loose_id(one): one for one in ids}
    ways: list[Callable[[str], Sequence[str | None]]] = [
        lambda image: [subjects[image].hospital_id],
        lambda image: [basename(folder) for folder in ancestors(image)][::-1],
        lambda image: [by_words.get(run) for folder in ancestors(image) for run in _runs(basename(folder))],
        lambda image: [stem(image)],
        lambda image: [by_words.get(run) for run in _runs(stem(image))],
    ]
    found = {image: exact_id(subject.patient) for image, subject in subjects.items() if subject.patient}
    for image, subject in subjects.items():
        if subject.named and image not in found:
            named = exact_id(subject.named)
            if patient := named if named in ids else by_key.get(loose_id(named)):
                found[image] = patient
    for way in ways:
        allowed = {one for one in ids if not _is_short_number(one)} if found else ids
        for image in subjects.keys() - found.keys():
            if patient := next((name for name in map(exact_id, filter(None, way(image))) if name in allowed), None):
                found[image] = patient
    images = defaultdict(list)
    for image in sorted(image for image in found if found[image] in ids):
        images[found[image]].append(image)
    return dict(images)


def _runs(name: str) -> Iterator[tuple[str, ...]]:
    """The words of a name that may be an id, longest first: P7 in P7_LAP, and 7 in case_7 but not in IMG_7."""
    named = words(name)
    for length in range(len(named), 0, -1):
        for start in range(len(named) - length + 1):
            if not start or named[start - 1] in PATIENT_WORDS or not _is_short_number(named[start]):
                yield named[start : start + length]


def _is_short_number(text: str) -> bool:
    return text.isdigit() and len(text) < _LONG_NUMBER


def _refuse_wide(table: Table) -> None:
    label = label_column(table)
    if label is not None and side_and_view(table.columns[label])[0]:
        raise BusdataError(
            f"{table.name}: the column '{table.columns[label]}' labels one breast. Write a row for each breast, "
            "with the columns patient, side and label."
        )


def _refuse_lost_zeros(
    table: Table, ids: Mapping[Row, str], images: Mapping[str, list[str]], subjects: Mapping[str, Subject]
) -> None:
    matched = {image for found in images.values() for image in found}
    unmatched = {
        name.lstrip("0")
        for image in subjects.keys() - matched
        for name in (subjects[image].hospital_id or "", *bare(image).split("/")[:-1])
        if name.isdigit()
    }
    for row, patient in ids.items():
        if patient.isdigit() and patient not in images and patient.lstrip("0") in unmatched:
            raise BusdataError(
                f"{table.where(row)}: the patient fits images only if leading zeros are ignored. "
                "Export the ids again, as text."
            )
