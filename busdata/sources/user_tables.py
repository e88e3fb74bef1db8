"""Finding the tables that describe a folder's images."""

import re
from collections.abc import Iterator

from busdata.names import extension, parent, stem
from busdata.sources.columns import candidates, is_column, names_pictures, possible_patient_column, with_stated
from busdata.sources.record import Options
from busdata.sources.table import UNREAD_WORKBOOKS, WORKBOOKS, IsColumn, Table, compact, read_given, read_tables
from busdata.sources.tree import Tree

_READ = WORKBOOKS | {"csv", "tsv"}
_TOP = 2048  # bytes of a .txt file in which a header would be


def table_files(tree: Tree) -> list[str]:
    """An .xls file is listed, and so refused, unless it was saved again: it may hold the patients."""
    found = [name for name in tree.files if extension(name) in _READ or _is_text_table(tree, name)]
    saved = set(map(stem, found))
    return found + [name for name in tree.files if extension(name) in UNREAD_WORKBOOKS and stem(name) not in saved]


def _is_text_table(tree: Tree, name: str) -> bool:
    """Most .txt files are notes or lists; a table has a line with two known headers."""
    if extension(name) != "txt":
        return False
    try:
        lines = tree.read(name, _TOP).decode(errors="ignore").replace("\0", "").splitlines()
    except OSError:
        return False
    if lines and len(first := lines[0].split()) > 1 and all(map(is_column, first)):
        return True
    rows = (re.split(r"[,;\t|]", line) for line in lines)
    return any(sum(len(cell.split()) <= 2 and is_column(cell) for cell in cells) >= 2 for cells in rows)


def given_tables(options: Options) -> list[Table]:
    tables = read_given(options.table, _is_column_under(options)) if options.table else []
    return [with_stated(table, options.columns) for table in tables]


def found_tables(tree: Tree, options: Options) -> Iterator[tuple[Table, str]]:
    """Each table in the tree, other than the given one, with its folder."""
    for name in table_files(tree):
        if not (options.table and options.table.resolve() == tree.path(name).resolve()):
            for table in read_tables(tree, name, _is_column_under(options)):
                yield with_stated(table, options.columns), parent(name)


def _is_column_under(options: Options) -> IsColumn:
    stated = {compact(header) for header in options.columns.values() if header}
    return lambda cell: is_column(cell) or compact(cell) in stated


def has_patients(table: Table) -> bool:
    return bool(candidates(table, "patient"))


def may_have_patients(table: Table) -> bool:
    """Also where a column of ids, under an unknown header, stands beside one of images."""
    images = next((at for at in range(len(table.columns)) if names_pictures(table, at)), None)
    return has_patients(table) or (images is not None and possible_patient_column(table, images) is not None)
