"""What every reader of a split yields."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from busdata.sources.table import Table

Kind = Literal["file", "series", "patient"]
Seems = Literal["image", "mask", "unknown"]
Columns = Mapping[str, str]  # a header by its field, as --column gives them


class Place(NamedTuple):
    """Where a split puts a name. A place without a round holds in every round."""

    part: str  # train, val, test or excluded
    fold: int | None = None  # in which a training row validates
    round: str | None = None
    spelling: str = ""  # of a held-out part, since `val` and `eval` in one split are two parts


class Name(NamedTuple):
    """A name as a split writes it, and what else the split says of it."""

    spellings: tuple[str, ...]  # the first that fits any sample counts; messages quote the last
    folder: Path  # from which a relative path starts
    kind: Kind | None = None  # None where the split does not say what it lists
    hints: tuple[str, ...] = ()  # its dataset or class, which may choose among files of one name

    @property
    def path(self) -> Path:
        """Where the file is, if the name is a path."""
        return Path(os.path.normpath(self.folder / self.spellings[-1].replace("\\", "/")))


@dataclass(frozen=True, eq=False)
class Sheet:
    """What a file says of its names, as a table: be it one, a list with several fields, or objects in JSON."""

    table: Table
    folder: Path
    names: int = 0  # the column that holds them
    is_neighbour: bool = False  # it only lies next to the paths that were given, and may be about other data


class Entry(NamedTuple):
    """A name in its place."""

    name: Name
    place: Place
    where: str  # the file and line, for messages
    sheet: Sheet | None = None
    cells: tuple[str, ...] = ()  # of its row in the sheet
    seems: Seems | None = None  # by its name, for a file that was found in a part's folder
    further: bool = False  # whether it is from a further column of images
