"""Read the tables and JSON files that lie beside a split, which may say whose its images are."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from busdata.errors import BusdataError
from busdata.names import PATIENT_WORDS, extension, is_media, stem, words
from busdata.sources import columns
from busdata.sources.table import Table
from busdata.sources.tree import Tree
from busdata.splits.external.entries import Sheet, StatedColumns, fold_in, part_called, part_in
from busdata.splits.external.json import read_json_tables
from busdata.splits.external.tables import PARQUET, placing_columns, read_tables

_JSON = ("json", "jsonl")
_TOP = 2048  # bytes of a table in which its header would be


def tables_inside(tree: Tree, read: Collection[Path], stated: StatedColumns) -> Iterator[Sheet]:
    """Read the tables in a folder, other than those that were `read` as the split. An unreadable one has no columns."""
    for name in _table_files(tree):
        path = tree.path(name)
        if path in read:
            continue
        try:
            tables = read_json_tables(path, stated) if extension(name) in _JSON else read_tables(path, stated)
        except BusdataError:
            if "patient" not in stated and _mentions_patients(tree, name):
                raise
            tables = [Table(str(path), (), ())]
        yield from (Sheet(table, path.parent) for table in tables)


def tables_next_to(paths: Sequence[Path], read: Collection[Path], stated: StatedColumns) -> list[Sheet]:
    """Read the tables in the folders that hold the paths, or their part or fold.

    Next to a split's table, a file that places its rows is another split, and is left out.
    """
    folders = set()
    for path in paths:
        for folder in path.parents:
            folders.add(folder)
            if not (part_called(folder.name) or fold_in(folder.name) is not None):
                break
    sheets: list[Sheet] = []
    for folder in sorted(folders):
        with suppress(OSError):
            files = sorted(path.name for path in folder.glob("[!.~]*") if path.is_file())
            found = tables_inside(Tree(folder, tuple(files)), read, stated)
            sheets += [replace(sheet, is_neighbour=True) for sheet in found]
    if len(paths) == 1 and extension(paths[0].name) != "json":
        return [sheet for sheet in sheets if not placing_columns(sheet.table)]
    return sheets


def _table_files(tree: Tree) -> list[str]:
    """List the files that may describe several images. A JSON file that is named after an image is its annotation."""
    stems = {stem(name) for name in tree.files if is_media(name)}
    names = columns.table_files(tree)
    for name in tree.files:
        annotates_an_image = stem(name) in stems and not part_in(stem(name))
        if extension(name) in PARQUET or (extension(name) in _JSON and not annotates_an_image):
            names.append(name)
    return names


def _mentions_patients(tree: Tree, name: str) -> bool:
    """Whether a table that cannot be read has a word for patient in its name, or a header for one at its top."""
    if not {"patients", "subjects", *PATIENT_WORDS}.isdisjoint(words(stem(name))):
        return True
    with suppress(OSError):
        top = tree.read(name, _TOP).decode(errors="ignore").replace("\0", "")
        meanings = (columns.meaning(cell) for cell in re.split(r'[,;\t|"\r\n]', top) if columns.is_column(cell))
        return any(meaning and meaning[0] == "patient" for meaning in meanings)
    return False
