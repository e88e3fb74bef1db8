"""Match the rows of a table without file names to images: by patient, side, view and date."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from busdata.errors import BusdataError
from busdata.names import PATIENT_WORDS, ancestors, bare, basename, exact_id, is_placeholder, loose_id, stem, words
from busdata.sources.columns import first_candidate, label_column, mask_columns, names_pictures, patient_column
from busdata.sources.folder.paths import dates_in, side_and_view, side_in_table, view_in_table
from busdata.sources.folder.rows import MatchedRows
from busdata.sources.table import Table, TableRow

_LONG_NUMBER = 5  # digits; a shorter number in a name may as well count frames or visits


@dataclass(frozen=True)
class ImageDetails:
    """What is known of an image from its header, its path and the tables that name it."""

    table_patient: str | None = None
    pattern_patient: str | None = None  # by the user's own pattern
    hospital_id: str | None = None
    side: str | None = None
    view: str | None = None
    series: str | None = None  # of which it is one frame
    study_date: str | None = None
    has_header: bool = False


def is_one_view(images: Iterable[str], details: Mapping[str, ImageDetails]) -> bool:
    """Whether the images are a single file, or the frames of a single series."""
    return len({details[image].series or image for image in images}) == 1


def match_patients(table: Table, details: Mapping[str, ImageDetails]) -> MatchedRows | None:
    """Match each row to its patient's images of its side and view. Her other images learn only whose they are.

    None for a table that names files, or has no patient that fits.
    """
    column = patient_column(table)
    other_columns = set(range(len(table.columns))).difference(mask_columns(table))
    if column is None or any(names_pictures(table, other) for other in other_columns):
        return None
    ids = {}
    for row in table.rows:
        cell = row.cells[column]
        ids[row] = "" if is_placeholder(cell) else exact_id(cell)
    images = _images_by_id(set(ids.values()) - {""}, details)
    if not images:
        return None
    _refuse_column_per_breast(table)
    matched = MatchedRows(column, by_patient=True)
    row_counts = Counter(ids.values())
    for row, patient in ids.items():
        own = images.get(patient, [])
        is_unambiguous = row_counts[patient] == 1 and is_one_view(own, details)
        _match_row(matched, table, row, {image: details[image] for image in own}, is_unambiguous)
    _choose_visits(table, matched, details)
    _refuse_lost_zeros(table, ids, images, details)
    return matched


def _match_row(
    matched: MatchedRows, table: Table, row: TableRow, images: Mapping[str, ImageDetails], is_unambiguous: bool
) -> None:
    """Sort one patient's images by whether the row fits them. Her only row fits her only view, unless they differ."""
    side, view = _side_and_view(table, row)
    fitting_sides = set()
    may_fit_any = False
    for image, details in images.items():
        fits = _fits(side, view, details)
        if fits is not False:
            may_fit_any = True
        if fits is None:
            matched.unplaced.append((row, image))
        if fits or (fits is None and is_unambiguous):
            matched.images.append((row, image))
            fitting_sides.add(details.side)
        else:
            matched.relatives.append((row, image))
    if side is None and fitting_sides >= {"left", "right"}:
        matched.sideless.add(row)
    if not may_fit_any:
        matched.without_file.append(row)


def _side_and_view(table: Table, row: TableRow) -> tuple[str | None, str | None]:
    """The side and the view that a row states. A view such as LAP gives both."""
    written_side = row.text(first_candidate(table, "side"))
    written_view = row.text(first_candidate(table, "view"))
    side, view = view_in_table(written_view) if written_view else (None, None)
    if written_side:
        side = side_in_table(written_side)
        if not side:
            raise BusdataError(
                f"{table.where(row)}: the side '{written_side}' is not understood. Write left, right or both."
            )
    return side, view


def _fits(side: str | None, view: str | None, image: ImageDetails) -> bool | None:
    """Whether an image has a row's side and view. None if the row states one that is unknown of the image."""
    if side == "both":
        side = None
    own_view = image.view and view_in_table(image.view)[1]
    if (side and image.side and side != image.side) or (view and own_view and view != own_view):
        return False
    if (side and not image.side) or (view and not own_view):
        return None
    return True


def _choose_visits(table: Table, matched: MatchedRows, details: Mapping[str, ImageDetails]) -> None:
    """Where rows of several dates fit an image, keep only that of its own date."""
    date = first_candidate(table, "date")
    if date is None:
        return
    rows_of = defaultdict(list)
    for row, image in matched.images:
        rows_of[image].append(row)
    label = label_column(table)
    other_visits = set()
    for image, rows in rows_of.items():
        if len({row.cells[date] for row in rows}) == 1:
            continue
        dates = dates_in(details[image].study_date or "") or dates_in(image)
        own = [row for row in rows if dates & dates_in(row.cells[date])]
        if len({row.cells[date] for row in own}) == 1:
            other_visits |= {(row, image) for row in rows if row not in own}
        elif label is not None and len({row.cells[label].casefold() for row in rows}) > 1:
            other_visits |= {(row, image) for row in rows}
            matched.undated.append((rows[0], image))
    matched.relatives += [pair for pair in matched.images if pair in other_visits]
    matched.images = [pair for pair in matched.images if pair not in other_visits]


def _images_by_id(ids: set[str], details: Mapping[str, ImageDetails]) -> dict[str, list[str]]:
    """The images of each of a table's patients: by another table, the user's pattern, the header or the path.

    The first way that fits an image counts. Once one has fitted any, a later way no longer takes 1.png for patient 1.
    """
    patient_of = _stated_patients(ids, details)
    by_words = {words(patient): patient for patient in ids if any(map(str.isdigit, patient))}

    def folders(image: str) -> list[str]:
        return [basename(folder) for folder in ancestors(image)]

    def ids_within(names: Iterable[str]) -> Iterator[str | None]:
        for name in names:
            yield from map(by_words.get, _word_runs(name))

    ways: list[Callable[[str], Iterable[str | None]]] = [
        lambda image: [details[image].hospital_id],
        lambda image: reversed(folders(image)),
        lambda image: ids_within(folders(image)),
        lambda image: [stem(image)],
        lambda image: ids_within([stem(image)]),
    ]
    for way in ways:
        allowed = {patient for patient in ids if not _is_short_number(patient)} if patient_of else ids
        for image in details.keys() - patient_of.keys():
            for patient in map(exact_id, filter(None, way(image))):
                if patient in allowed:
                    patient_of[image] = patient
                    break
    images = defaultdict(list)
    for image, patient in sorted(patient_of.items()):
        if patient in ids:
            images[patient].append(image)
    return dict(images)


def _stated_patients(ids: set[str], details: Mapping[str, ImageDetails]) -> dict[str, str]:
    """By image, the patient that another table gives, or else the one of `ids` that the user's pattern gives."""
    by_loose_id = {loose_id(patient): patient for patient in ids}
    patient_of = {}
    for image, about in details.items():
        if about.table_patient:
            patient_of[image] = exact_id(about.table_patient)
        elif about.pattern_patient:
            named = exact_id(about.pattern_patient)
            patient = named if named in ids else by_loose_id.get(loose_id(named))
            if patient:
                patient_of[image] = patient
    return patient_of


def _word_runs(name: str) -> Iterator[tuple[str, ...]]:
    """The words of a name that may be an id, longest first: P7 in P7_LAP, and 7 in case_7 but not in IMG_7."""
    named = words(name)
    for length in range(len(named), 0, -1):
        for start in range(len(named) - length + 1):
            if not start or named[start - 1] in PATIENT_WORDS or not _is_short_number(named[start]):
                yield named[start : start + length]


def _is_short_number(text: str) -> bool:
    return text.isdigit() and len(text) < _LONG_NUMBER


def _refuse_column_per_breast(table: Table) -> None:
    label = label_column(table)
    if label is None:
        return
    side, _ = side_and_view(table.columns[label])
    if side:
        raise BusdataError(
            f"{table.name}: the column '{table.columns[label]}' labels one breast. Write a row for each breast, "
            "with the columns patient, side and label."
        )


def _refuse_lost_zeros(
    table: Table, ids: Mapping[TableRow, str], images: Mapping[str, list[str]], details: Mapping[str, ImageDetails]
) -> None:
    """Refuse a patient 7 without images while the images of a patient 007 have no row."""
    unmatched = set(details).difference(*images.values())
    numbers = set()
    for image in unmatched:
        folders = bare(image).split("/")[:-1]
        for name in (details[image].hospital_id or "", *folders):
            if name.isdigit():
                numbers.add(name.lstrip("0"))
    for row, patient in ids.items():
        if patient.isdigit() and patient not in images and patient.lstrip("0") in numbers:
            raise BusdataError(
                f"{table.where(row)}: the patient fits images only if leading zeros are ignored. "
                "Export the ids again, as text."
            )
