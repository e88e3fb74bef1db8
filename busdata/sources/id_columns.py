"""Tell whether a column under an unknown header may hold ids.

Its values decide, in any language. A header that the vocabulary lacks can bring a needless question, but hides no id.
"""

import re
from collections.abc import Sequence
from itertools import groupby

from busdata.names import is_placeholder, loose_id, words
from busdata.sources import columns
from busdata.sources.table import Table, TableRow
from busdata.store.schemas import SAMPLES, SPLIT

_CLASSES = 3  # so few values are classes, sides or flags
_MANY = 12  # values, as for the groups in paths
_GROUP_HEADERS = {"group", "groups", "grp", "cluster"}  # as scikit-learn calls what a split keeps together
_VAGUE_HEADERS = {"id", "name"}
_CODE = re.compile(r"(?=.*\d)(?=.*[a-z]|.*\..*\..*\.)[\w./:-]{6,}", re.IGNORECASE)  # as a hash, H-12-034 or a UID is
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*(e[-+]\d+)?")
_DATE = re.compile(r"(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4})\b.*")
_NUMBERS = re.compile(r"[\[(][-\d\s.,;\[\]()]*")  # a box or an outline
# Whole numbers that measure something look just like ids, so only their header can tell.
_QUANTITIES = {"age", "year", "years", "weight", "bmi", "size", "area", "diameter", "depth", "mm", "pixels", "count"}
_QUANTITIES |= {"width", "height", "w", "h", "x", "y", "xmin", "xmax", "ymin", "ymax", "bbox", "frame", "slice"}


def looks_like_ids(header: str, cells: Sequence[str]) -> bool:
    """Whether a column's header, or the way in which its cells are spelt, is that of ids.

    A fainter sign counts than in a dataset's table, since a split's doubt is raised only if it matters.
    """
    named = "".join(words(header))
    if header in SPLIT.columns:
        return False
    if named in _GROUP_HEADERS or (columns.is_personal(header) and all(cell[0].isalpha() for cell in cells)):
        return named != "name" or all(map(_CODE.fullmatch, cells))
    if all(map(_CODE.fullmatch, cells)):
        return _may_head_ids(header)
    return _is_possible_patient(header, sorted(set(cells)))


def groups_like_ids(header: str, cells: Sequence[str], samples: Sequence[set[str]]) -> bool:
    """Whether a column divides the images as patients would, however its cells are spelt.

    It does so if it has many values; or several, which make small groups or each hold a run of files. `samples` are
    those of each cell's row.
    """
    if _describes_images(header, set(cells)):
        return False
    id_of = {cell: loose_id(cell) for cell in set(cells) if not is_placeholder(cell)}
    distinct = len(set(id_of.values()))
    if distinct > _MANY:
        return True
    if distinct <= _CLASSES or not _may_head_ids(header):
        return False
    by_file = sorted(zip(map(min, samples), cells, strict=True))
    ids = [id_of[cell] for _, cell in by_file if cell in id_of]
    are_small = len(ids) <= distinct * distinct
    runs = len(list(groupby(ids)))
    return are_small or runs < 2 * distinct


def _describes_images(header: str, values: set[str]) -> bool:
    """Whether a column is one of ours, or holds quantities, dates, or a field such as the label."""
    field, _ = columns.meaning(header) or ("file", 0)
    if field not in ("file", "patient") or header in (*SAMPLES.columns, *SPLIT.columns):
        return True
    if not _QUANTITIES.isdisjoint(words(header)):
        return True
    measured = [value for value in values if any(kind.fullmatch(value) for kind in (_FRACTION, _DATE, _NUMBERS))]
    return 2 * len(measured) > len(values)


def _may_head_ids(header: str) -> bool:
    """Whether a header is not known to mean something else, as `site` and `BI-RADS` do."""
    return _is_possible_patient(header, ["x1"])


def _is_possible_patient(header: str, values: Sequence[str]) -> bool:
    """Judge as `ingest` does. An id may come only once in each of a split's files, so every value is shown twice."""
    is_vague = "".join(words(header)) in _VAGUE_HEADERS
    rows = (TableRow(line, (str(line), value)) for line, value in enumerate([*values, *values]))
    table = Table("", ("", "" if is_vague else header), tuple(rows))
    return columns.possible_patient_column(table, 0) is not None
