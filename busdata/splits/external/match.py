"""Give each name of a split its samples, or refuse the split."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, get_args

import pandas as pd

from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.ingestion.scan import scan_image
from busdata.name_index import NameIndex
from busdata.names import NNUNET_CHANNEL, as_path, basename, extension, is_placeholder, stem, words
from busdata.sources import columns
from busdata.sources.folder.patient_rows import ImageDetails, match_patients
from busdata.sources.table import Table, TableRow, known
from busdata.sources.tree import Tree
from busdata.splits.external.entries import Entry, Name, NameKind, Sheet, part_in
from busdata.splits.external.folders import find_scanless, scan_paths
from busdata.splits.external.ids import MatchedTable, bind, with_listed_ids
from busdata.splits.external.index import SampleIds, SampleIndex
from busdata.splits.external.listing import Listing
from busdata.splits.external.tables import hint_columns, name_column, part_columns, placing_columns
from busdata.splits.split import Resolved, Split, rows_of_places
from busdata.store.cache import Cache

Fits = dict[Name, list[SampleIds]]  # each file, series or patient that a name may stand for
_KINDS: tuple[NameKind, ...] = get_args(NameKind)

_TRIED = 20  # cells by which a column of names without extensions is told


class _FurtherImages(NamedTuple):
    entries: list[Entry]  # each in the place of its row
    columns: dict[Sheet, list[int]]
    absent: dict[Sheet, list[int]]  # the columns that name files of which none is here


def match_listing(
    listing: Listing, readings: Sequence[Reading], samples: pd.DataFrame, masks: set[Path], cache: Cache
) -> Resolved:
    """Lay a listing on the workspace's samples, with the links that its tables give.

    Args:
        readings: The datasets in which its names are looked for.
        samples: All the workspace's.
        masks: The files that ingestion takes for masks.
    """
    index = SampleIndex(readings)
    further = _find_further_images(listing.entries, index)
    entries = _without_masks([*listing.entries, *further.entries], listing, index, masks, cache)
    outside = {entry.name for entry in entries if index.is_outside(entry.name) or _is_lost(entry, index)}
    copies = _find_originals({name.path for name in outside}, listing.folders, index.samples, cache)
    matches = _match_names(entries, index, {name: copies.get(name.path) for name in outside})

    beside, notes = _match_side_tables(listing.beside, entries, matches, index)
    binding = bind(_own_tables(entries, matches, further), beside, index, listing.command)
    for sheet, absent in further.absent.items():
        headers = ", ".join(f"'{sheet.table.columns[column]}'" for column in absent)
        notes.append(f"Not checked: the files under {headers} in {basename(sheet.table.name)}, which are not here.")
    return Resolved(
        rounds=_listed_rounds(listing.title, entries, matches),
        samples=with_listed_ids(samples, binding.groups),
        read=tuple(dict.fromkeys([*listing.read, *binding.tables])),
        copies=copies,
        doubts=tuple(binding.doubts),
        notes=tuple(dict.fromkeys([*binding.notes, *notes])),
    )


def _own_tables(
    entries: Sequence[Entry], matches: Mapping[Name, SampleIds], further: _FurtherImages
) -> list[MatchedTable]:
    """Gather the rows of the split's own tables that say more than a name, each with its samples."""
    samples: dict[Sheet, dict[tuple[str, ...], set[str]]] = defaultdict(lambda: defaultdict(set))
    for entry in entries:
        if entry.sheet and len(entry.cells) > 1 and matches.get(entry.name):
            samples[entry.sheet][entry.cells].update(matches[entry.name])
    return [
        MatchedTable(sheet.table, sheet.names, rows, further.absent.get(sheet, ()), further.columns.get(sheet, ()))
        for sheet, rows in samples.items()
    ]


def _without_masks(
    entries: list[Entry], listing: Listing, index: SampleIndex, masks: set[Path], cache: Cache
) -> list[Entry]:
    """Leave out the files that are masks by their content, or hold no image. A name alone never excuses a file."""

    def may_be_mask(entry: Entry) -> bool:
        if entry.further:
            return index.is_outside(entry.name)
        if not entry.seems or index.holds(entry.name.path):
            return False
        ending = extension(entry.name.spellings[-1])
        may_be_dicom = ending in ("dcm", "dicom") or not ending.isalpha()
        return entry.seems != "image" or entry.name.path in masks or may_be_dicom

    doubtful = {entry.name for entry in entries if may_be_mask(entry)}
    scanless = find_scanless({name.path for name in doubtful}, listing.folders, cache)
    return [entry for entry in entries if entry.name not in doubtful or entry.name.path not in scanless]


def _is_lost(entry: Entry, index: SampleIndex) -> bool:
    """Whether a file in a part's folder is no sample. It is never matched by its name, even in a zip file."""
    return entry.seems is not None and not index.holds(entry.name.path)


def _listed_rounds(title: str, entries: Sequence[Entry], matches: Mapping[Name, SampleIds]) -> list[Split]:
    """Make a split of each round. An entry without a round is in all of them."""
    rows: dict[str | None, list[Sequence[object]]] = defaultdict(list)
    for entry in entries:
        place = entry.place
        rows[place.round] += [(sample, place.part, place.fold) for sample in matches.get(entry.name, ())]
    shared = rows.pop(None, [])
    if not rows:
        return [Split(title, rows_of_places(shared))]
    return [Split(title, rows_of_places(listed + shared), name or "") for name, listed in rows.items()]


def _match_names(
    entries: Sequence[Entry], index: SampleIndex, outside: Mapping[Name, SampleIds | None]
) -> dict[Name, SampleIds]:
    """Find the samples of each name. Only an excluded one may fit none, or several.

    `outside` are the files that are no samples, with those that they copy.
    """
    needed: dict[Name, Entry] = {}
    for entry in entries:
        if entry.place.part != "excluded":
            needed.setdefault(entry.name, entry)
    fits: Fits = {name: [] if found is None else [found] for name, found in outside.items()}
    for kind in (None, *_KINDS):
        names = {entry.name for entry in entries if entry.name.kind == kind} - outside.keys()
        if names:
            fits |= _of_one_kind(names, kind, index, needed)
    failed = [entry for name, entry in needed.items() if len(fits[name]) != 1]
    if failed:
        raise _refusal(failed, fits, outside)
    return {name: found[0] for name, found in fits.items() if len(found) == 1}


def _of_one_kind(names: set[Name], stated: NameKind | None, index: SampleIndex, needed: Mapping[Name, Entry]) -> Fits:
    """Read the names as all files, all series or all patients, so that a missing file is never taken for a patient."""

    def read_as(kind: NameKind) -> Fits:
        return {name: index.find(name, kind) for name in names}

    if stated:
        fits = read_as(stated)
        if any(fits.values()):
            return fits
    readings = {kind: read_as(kind) for kind in _KINDS}
    used = sorted(names & needed.keys())
    misses = {kind: sum(not fits[name] for name in used) for kind, fits in readings.items()}
    best = readings[min(misses, key=misses.__getitem__)]
    if not misses["patient"]:
        for name in used:
            if best[name] != readings["patient"][name]:
                raise BusdataError(
                    f"{needed[name].where}: names such as '{name.spellings[-1]}' fit both files and patients. "
                    "Put them in a table, under the header image or patient."
                )
    return best


def _refusal(failed: list[Entry], fits: Fits, outside: Mapping[Name, SampleIds | None]) -> BusdataError:
    entry = failed[0]
    found = fits[entry.name]
    if found:
        cause = f"fits {len(found):,} samples, such as {found[0][0]} and {found[1][0]}"
        fix = "Write more of its path, or choose a dataset with --dataset"
    elif entry.seems == "mask":
        cause = "is named like a mask, but holds a scan or cannot be read"
        fix = "Rename it if it is an image, and otherwise repair it or move it away"
    elif entry.seems == "unknown":
        cause = "may hold images, but is not read"
        fix = "Unpack it, give it the extension of its format, or move it away"
    elif entry.name in outside:
        cause = "is a file that is no sample, nor a copy of one"
        fix = "Ingest its folder with busdata ingest, which says why if it leaves the file out"
    else:
        cause, fix = "fits no sample", "Correct or remove the name, or ingest its dataset"
    if entry.sheet and entry.further:
        option = shlex.quote(f"image={entry.sheet.table.columns[entry.sheet.names]}")
        fix += f". If the model does not see that column's files, add --column {option}"
    if len(failed) > 1:
        cause += f"; {len(failed):,} names fail in all"
    return BusdataError(f"{entry.where}: '{entry.name.spellings[-1]}' {cause}. {fix}.")


def _find_originals(
    paths: Collection[Path], folders: Sequence[Tree], samples: pd.DataFrame, cache: Cache
) -> dict[Path, SampleIds]:
    """Find the samples that each file copies, if all its frames are copies. Blank frames are passed over.

    Of identical samples, a frame stands for the one with its name, or else for one that has no copy yet.
    """
    if not paths:
        return {}
    by_pixels, stems = defaultdict(list), {}
    for sample, path, pixels in samples[["sample_id", "path", "pixel_hash"]].dropna().to_numpy().tolist():
        by_pixels[pixels].append(sample)
        stems[sample] = stem(path)
    originals = {}
    taken: set[str] = set()
    for path, facts in scan_paths(paths, folders, cache, scan_image, None):
        frames = [frame["pixel_hash"] for frame in facts["frames"] if not frame["blank"]]
        if not all(pixels in by_pixels for pixels in frames):
            continue
        ids = []
        for pixels in frames:
            original = min(by_pixels[pixels], key=lambda sample: (stems[sample] != stem(path.name), sample in taken))
            ids.append(original)
            taken.add(original)
        originals[path] = tuple(ids)
    return originals


def _find_further_images(entries: Sequence[Entry], index: SampleIndex) -> _FurtherImages:
    """Find the columns that name samples beside the column of names, unless --column image has said which does."""
    by_sheet = defaultdict(list)
    for entry in entries:
        if entry.sheet and "file" not in entry.sheet.table.stated:
            by_sheet[entry.sheet].append(entry)
    further = _FurtherImages([], defaultdict(list), defaultdict(list))
    for sheet, own in by_sheet.items():
        for column in _free_columns(sheet):
            filled = [entry for entry in own if known(entry.cells[column])]
            if _names_samples(sheet, column, filled, index):
                further.columns[sheet].append(column)
                further.entries.extend(_further_entries(filled, sheet.table, column, index))
            elif columns.names_pictures(sheet.table, column):
                further.absent[sheet].append(column)
    return further


def _free_columns(sheet: Sheet) -> list[int]:
    """List the columns that mean nothing else. Beside `sample_id`, the first one of files has the same images."""
    table = sheet.table
    taken = {sheet.names, *columns.mask_columns(table), *table.stated.values()}
    free = []
    for column, header in enumerate(table.columns):
        field, _ = columns.meaning(header) or ("file", 0)
        if field == "file" and column not in taken:
            free.append(column)
    if table.columns[sheet.names] == "sample_id":
        same = next((column for column in free if columns.names_pictures(table, column)), None)
        return [column for column in free if column != same and table.columns[column] != "name"]
    return [column for column in free if table.columns[column] != "sample_id"]


def _names_samples(sheet: Sheet, column: int, entries: Sequence[Entry], index: SampleIndex) -> bool:
    """Whether a column names samples.

    Numbers do only under a header like that of the names, since 45 may be an age as well as 45.png.
    """
    if _is_headed_alike(sheet.table, column, sheet.names):
        return True
    if columns.names_pictures(sheet.table, column):
        names = (_further_name(entry, column) for entry in entries)
        return any(index.is_outside(name) or index.is_mask(name) or index.find(name, "file") for name in names)
    tried = [_further_name(entry, column) for entry in entries[:_TRIED]]
    fitting = [name for name in tried if not name.spellings[-1].isdigit() and index.find(name, "file")]
    return 2 * len(fitting) > len(tried)


def _is_headed_alike(table: Table, column: int, other: int) -> bool:
    """Whether two headers differ only by a number or a letter, as image1 and image2 do, or image and image_b."""

    def long_words(header: str) -> list[str]:
        return [word for word in words(header) if len(word) > 1 and not word.isdigit()]

    first = long_words(table.columns[column])
    return bool(first) and first == long_words(table.columns[other])


def _further_entries(entries: Sequence[Entry], table: Table, column: int, index: SampleIndex) -> Iterator[Entry]:
    """Give an entry for each file in a further column, but not for masks or other spellings of the row's own image."""
    for entry in entries:
        name = _further_name(entry, column)
        if not index.is_outside(name):
            found = set(chain.from_iterable(index.find(name, "file")))
            own = set(chain.from_iterable(index.find(entry.name, "file")))
            if found & own or (not found and index.is_mask(name)):
                continue
        yield entry._replace(name=name, where=f"{entry.where}, under '{table.columns[column]}'", further=True)


def _further_name(entry: Entry, column: int) -> Name:
    return entry.name._replace(spellings=(entry.cells[column],), kind="file")


def _match_side_tables(
    sheets: Sequence[Sheet], entries: Sequence[Entry], matches: Mapping[Name, SampleIds], index: SampleIndex
) -> tuple[list[MatchedTable], list[str]]:
    """Give the tables that speak of samples, and a note on each that may have patients and is not used."""
    telling, notes = [], []
    for sheet in sheets:
        if not sheet.table.columns:
            notes.append(f"Not used: {Path(sheet.table.name).name}, which cannot be read.")
        elif len(sheet.table.columns) > 1 or columns.has_patients(sheet.table):
            telling.append(sheet)
    if not telling:
        return [], notes
    matcher = _SideTables(entries, matches, index)
    tables = list(filter(None, map(matcher.match, telling)))
    return tables, notes + matcher.notes


class _SideTables:
    """Matches the rows of the tables beside a split to samples: by the split's own names, or by the workspace's."""

    def __init__(self, entries: Sequence[Entry], matches: Mapping[Name, SampleIds], index: SampleIndex) -> None:
        self._entries = list({entry.name: entry for entry in entries if entry.name in matches}.values())
        self._matches, self._index = matches, index
        self._by_name = NameIndex((as_path(entry.name.spellings[-1]), entry) for entry in self._entries)
        self._used = {sample for ids in matches.values() for sample in ids}
        self.notes: list[str] = []

    def match(self, sheet: Sheet) -> MatchedTable | None:
        """Match a table by its names, or else by its patients. None if it says nothing of any sample."""
        table = sheet.table
        patient = columns.first_candidate(table, "patient")
        naming = [column for column in self._naming_columns(sheet) if column != patient]
        for column in naming:
            samples = self._by_names(sheet, column)
            if samples:
                return MatchedTable(table, column, samples)
        if patient is None:
            return None
        names_files = any(columns.names_pictures(table, column) for column in naming)
        samples = {} if names_files else self._by_patients(table, patient)
        if samples:
            return MatchedTable(table, patient, samples)
        if not (sheet.is_neighbour or "patient" in table.stated or all(map(self._index.patient_of, self._used))):
            raise BusdataError(
                f"{table.name} lies beside the split and has patients, but none of its rows names an image. Give it a "
                "column 'image', move it away, or add --column patient= if no table has the patients."
            )
        self.notes.append(f"Not used: {Path(table.name).name}, which has patients but names no sample.")
        return None

    def _naming_columns(self, sheet: Sheet) -> list[int]:
        """List the columns that may name samples, the likeliest first.

        A table may call them cases or videos, or anything if they are no numbers.
        """
        table = sheet.table
        likeliest = name_column(table)
        found = [likeliest[0]] if likeliest else []
        if "file" in table.stated:
            return found
        for field in ("file", "patient", "series"):
            found += columns.candidates(table, field)
        if columns.candidates(table, "patient"):
            unknown = (at for at, header in enumerate(table.columns) if not columns.meaning(header))
            found += [at for at in unknown if not any(row.cells[at].isdigit() for row in table.rows)]
        return [at for at in dict.fromkeys(found) if at not in placing_columns(table)]

    def _by_names(self, sheet: Sheet, column: int) -> dict[tuple[str, ...], set[str]]:
        table, samples = sheet.table, {}
        hints, parts = hint_columns(table), part_columns(table)[:1]
        for row in table.rows:
            cell = row.cells[column]
            if not known(cell):
                continue
            name = Name((cell, cell + NNUNET_CHANNEL), sheet.folder, hints=tuple(row.cells[at] for at in hints))
            found = self._find(name, [part_in(row.cells[at]) for at in parts])
            if len(found) > 1 and columns.candidates(table, "patient") and any(self._used & set(ids) for ids in found):
                raise BusdataError(
                    f"{table.where(row)}: '{cell}' fits {len(found):,} samples, such as {found[0][0]} and "
                    f"{found[1][0]}, so its patient would go unseen. Write more of its path, or move the table away."
                )
            if len(found) == 1:
                samples[row.cells] = set(found[0])
        return samples

    def _find(self, name: Name, parts: Sequence[str | None]) -> list[SampleIds]:
        """Find a row's samples. Of several, prefer those in its part, under its table's folder, and in its class."""
        entries = self._by_name.find(name.spellings[0]) or self._by_name.find(name.spellings[1])
        if len(entries) > 1:
            entries = [entry for entry in entries if entry.place.part in parts] or entries
            entries = [entry for entry in entries if entry.name.path.is_relative_to(name.folder)] or entries
        found = sorted({self._matches[entry.name] for entry in entries})
        if len(found) == 1:
            return found
        if found:
            return self._index.narrowed(found, name)
        return self._index.find(name, "file") or self._index.find(name, "series")

    def _by_patients(self, table: Table, column: int) -> dict[tuple[str, ...], set[str]]:
        """Find each patient by the id that the workspace knows, and in the paths of samples that have none."""
        samples: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for row in table.rows:
            if not is_placeholder(row.cells[column]):
                for ids in self._index.find(Name((row.cells[column],), Path()), "patient"):
                    if not self._used.isdisjoint(ids):
                        samples[row.cells].update(ids)
        for cells, ids_in_paths in self._in_paths(table, column):
            samples[cells] |= ids_in_paths
        return samples

    def _in_paths(self, table: Table, column: int) -> Iterator[tuple[tuple[str, ...], set[str]]]:
        """Give each row with the samples whose paths hold its patient, as `ingest` finds them."""
        paths = defaultdict(set)
        for entry in self._entries:
            for sample in self._matches[entry.name]:
                if not self._index.patient_of(sample):
                    paths[sample.partition("/")[2].partition("#")[0]].add(sample)
                    if entry.seems:
                        paths[entry.name.spellings[-1]].add(sample)
        patients = Table(
            table.name, ("patient",), tuple(TableRow(row.line, (row.cells[column],)) for row in table.rows)
        )
        matched = match_patients(patients, dict.fromkeys(paths, ImageDetails())) if paths else None
        if matched:
            cells = {row.line: row.cells for row in table.rows}
            for row, path in matched.images:
                yield cells[row.line], paths[path]
