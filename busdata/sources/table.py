"""Read tables as people save them: text with any separator, and workbooks. Every cell stays text, so 007 is not 7."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import basename, extension, is_gap, is_media, words
from busdata.sources.tree import Tree
from busdata.wording import counted

WORKBOOKS = frozenset({"xlsx", "xlsm"})
UNREAD_WORKBOOKS = frozenset({"xls", "xlsb", "ods", "numbers"})
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # rows; titles and notes above a header take a handful
_PADDING = " \t\r\n\xa0\ufeff\u200b\u202f\u3000"

IsColumn = Callable[[str], bool]


class TableRow(NamedTuple):
    """The cells of one row, and the line of the file on which it begins."""

    line: int
    cells: tuple[str, ...]

    def text(self, column: int | None) -> str | None:
        """A cell, or None if it is a gap or there is no such column."""
        return None if column is None else known(self.cells[column])


@dataclass(frozen=True)
class Table:
    """A header and the rows below it. Every row has one cell per column, without padding."""

    name: str
    columns: tuple[str, ...]
    rows: tuple[TableRow, ...]
    stated: Mapping[str, int | None] = field(default_factory=dict, compare=False)  # the columns that --column names

    def find(self, column: str) -> int | None:
        """The position of a column, whatever its letter case and punctuation."""
        wanted = compact(column)
        for at, header in enumerate(self.columns):
            if compact(header) == wanted:
                return at
        return None

    def cells(self, column: int) -> Iterator[str]:
        return (row.cells[column] for row in self.rows)

    def where(self, row: TableRow) -> str:
        return f"{self.name}, line {row.line}"

    def number(self, row: TableRow, column: int) -> float | None:
        """A cell's number, written with a decimal point or comma; None for a gap."""
        text = row.cells[column]
        if known(text) is None:
            return None
        if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            raise BusdataError(f"{self.where(row)}: the comma in {text} may mark decimals or thousands. Write a point.")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise BusdataError(
                f"{self.where(row)}: '{text}' under {self.columns[column]} is not a number. Correct it."
            ) from None


def compact(text: str) -> str:
    """The text in lower case, without spaces and punctuation."""
    return "".join(words(text))


def known(text: str) -> str | None:
    """The cell, unless it is blank or a placeholder such as N/A, unknown or anonymous."""
    return None if is_gap(text) else text


def missing_files(table: Table, count: int, first: TableRow, cell: str | None) -> Finding:
    """The finding for rows without a file. `cell` is None where it may identify somebody."""
    shown = "" if cell is None else f"'{cell}' on "
    message = f"{basename(table.name)} has {counted(count, 'row')} without a file, such as {shown}line {first.line}."
    return Finding("missing-files", f"{message} Add the files if they are wanted.")


def read_given(path: Path, is_column: IsColumn) -> list[Table]:
    """Read a table that the user named."""
    return read_tables(Tree(path.absolute().parent, (path.name,)), path.name, is_column)


def read_tables(tree: Tree, name: str, is_column: IsColumn) -> list[Table]:
    """Read the table in a text file, or one per sheet. The header is the first row with the most `is_column` cells."""
    shown = str(tree.path(name))
    if extension(name) in UNREAD_WORKBOOKS:
        raise BusdataError(f"{shown} is in a format that is not read. Save it as .xlsx or CSV UTF-8.")
    try:
        data = tree.read(name)
    except OSError as error:
        raise BusdataError(f"Cannot read the table {shown}: {error.strerror}. Check its path.") from error
    if extension(name) in WORKBOOKS:
        sheets = [(f"{shown}, sheet {title}", rows) for title, rows in _sheets(shown, data)]
    else:
        sheets = [(shown, _text_rows(shown, data, is_column))]
    tables = [_table(title, rows, is_column) for title, rows in sheets if rows]
    if not tables:
        raise BusdataError(f"The table {shown} is empty. Save or download it again, or remove it.")
    return tables


def _table(name: str, rows: list[TableRow], is_column: IsColumn) -> Table:
    """Find the header among the rows. Rows that are cut short, and data above the header, are refused."""
    start = max(range(min(len(rows), _HEADER_WITHIN)), key=lambda at: _header_likeness(rows[at], is_column))
    header = rows[start].cells
    width = max(at for at, cell in enumerate(header, 1) if cell)
    body = [row for row in rows[start + 1 :] if row.cells != header and not _is_comment(row)]
    for line, cells in body:
        if len(cells) < width or any(cells[len(header) :]):
            raise BusdataError(
                f"{name}, line {line} has {counted(len(cells), 'cell')} but the header has {width}. "
                "Complete or remove the line, and quote cells that hold the separator; if the file was cut short, "
                "save or download it again."
            )
    for row in rows[:start]:
        if len(row.cells) >= width and _looks_like_data(row, body):
            raise BusdataError(
                f"{name}, line {row.line} looks like data, but lies above the header in line {rows[start].line}. "
                "Move the header to the top, as sorting may have moved it; or remove the line."
            )
    return Table(name, header[:width], tuple(TableRow(line, cells[:width]) for line, cells in body))


def _header_likeness(row: TableRow, is_column: IsColumn) -> tuple[bool, int, int]:
    """How much a row looks like a header. A title fills one cell, or several with one text."""
    cells = set(row.cells) - {""}
    return len(cells) > 1, sum(map(is_column, cells)), len(cells)


def _looks_like_data(row: TableRow, body: list[TableRow]) -> bool:
    """Whether a row, unlike a title, fills several cells, and has a file's name or a value that its column has too."""
    if len(set(row.cells) - {""}) <= 1:
        return False
    for other in body:
        for cell, below in zip(row.cells, other.cells, strict=False):
            if cell and (cell == below or (is_media(cell) and is_media(below))):
                return True
    return False


def _is_comment(row: TableRow) -> bool:
    return len(row.cells) == 1 and row.cells[0].startswith("# ")


def _text_rows(name: str, data: bytes, is_column: IsColumn) -> list[TableRow]:
    fix = "Save it as CSV UTF-8 or .xlsx; if it is damaged, download it again."
    try:
        text = data.decode("utf-8-sig").removesuffix("\x1a")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BusdataError(f"{name}, line {line} is not UTF-8 text. {fix}") from None
    binary = re.search(r"[\x00-\x08]", text)
    if binary:
        line = text.count("\n", 0, binary.start()) + 1
        raise BusdataError(f"{name}, line {line} holds binary data. {fix}")
    return list(_split(name, text, _delimiter(text, is_column)))


def _delimiter(text: str, is_column: IsColumn) -> str:
    """The separator that gives the best header. Spaces count only where nothing else does and they give even rows."""
    filled = (line for line in text.splitlines() if line.strip(_DELIMITERS + " "))
    top = list(islice(filled, _HEADER_WITHIN))

    def best_header(delimiter: str) -> tuple[bool, int, int]:
        best = (False, 0, 0)
        for line in top:
            cells = [cell.strip('"') for cell in line.split(delimiter)]
            best = max(best, _header_likeness(TableRow(0, _trim(cells)), is_column))
        return best

    delimiter = max(_DELIMITERS, key=best_header)
    has_several_cells, *_ = best_header(delimiter)
    widths_by_space = {len(line.split()) for line in top}
    return " " if not has_several_cells and len(widths_by_space) == 1 else delimiter


def _split(name: str, text: str, delimiter: str) -> Iterator[TableRow]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _swallows_rows(cells, delimiter):
                raise csv.Error
            trimmed = _trim(cells)
            if any(trimmed):
                yield TableRow(line, trimmed)
            line = reader.line_num + 1
    except csv.Error:
        raise BusdataError(
            f"{name}, line {line} opens a quote that does not close at the end of its cell. Close or remove the quote."
        ) from None


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether two stray quotes have made one cell of the rows between them."""
    separators = max(len(cells) - 1, 1)
    for cell in cells:
        _, newline, last_line = cell.rpartition("\n")
        if newline and last_line.count(delimiter) >= separators:
            return True
    return False


def _trim(cells: list[str]) -> tuple[str, ...]:
    """The cells without padding, and without the ="007" that keeps a spreadsheet from dropping zeros."""
    trimmed = []
    for padded in cells:
        cell = padded.strip(_PADDING)
        if cell.startswith('="') and cell.endswith('"'):
            cell = cell[2:-1]
        trimmed.append(cell)
    return tuple(trimmed)


def _sheets(name: str, data: bytes) -> Iterator[tuple[str, list[TableRow]]]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except Exception as error:  # zip, zlib, XML and openpyxl each raise their own
        raise BusdataError(f"{name} is damaged, locked or not a workbook. Save it again as .xlsx or CSV.") from error
    for sheet in book.worksheets:
        yield sheet.title, _sheet_rows(sheet)


def _sheet_rows(sheet: Any) -> list[TableRow]:
    """Read the stored cells alone: `iter_rows` would make billions, up to a formatted one in a far corner."""
    texts = {}
    for place, cell in sheet._cells.items():
        text = _shown(cell)
        if text:
            texts[place] = text
    for merged in sheet.merged_cells.ranges:  # a patient's id is often merged down all of her rows
        corner = (merged.min_row, merged.min_col)
        if corner in texts:
            texts |= dict.fromkeys(merged.left, texts[corner])
    width = max((column for _, column in texts), default=0)
    rows = []
    for line in sorted({line for line, _ in texts}):
        cells = _trim([texts.get((line, column), "") for column in range(1, width + 1)])
        if any(cells):
            rows.append(TableRow(line, cells))
    return rows


def _shown(cell: Any) -> str:
    """The cell as the spreadsheet shows it: 7 in the format 000 is 007."""
    value = cell.value
    if type(value) in (int, float) and float(value).is_integer():
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else str(value)
