"""Finding the tables that describe a folder's images."""

import re
from collections.abc import Iterator

from busdata.names import extension, parent, stem
from busdata.sources.columns import candidates, is_column
from busdata.sources.record import Options
from busdata.sources.table import UNREAD_WORKBOOKS, WORKBOOKS, Table, read_given, read_tables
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
    return read_given(options.table, is_column) if options.table else []


def found_tables(tree: Tree, options: Options) -> Iterator[tuple[Table, str]]:
    """Each table in the tree, other than the given one, with its folder."""
    for name in table_files(tree):
        if not (options.table and options.table.resolve() == tree.path(name).resolve()):
            yield from ((table, parent(name)) for table in read_tables(tree, name, is_column))


def has_patients(table: Table) -> bool:
    return bool(candidates(table, "patient"))
