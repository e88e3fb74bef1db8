"""What every reader of a split yields."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

Kind = Literal["file", "series", "patient"]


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


class Entry(NamedTuple):
    name: Name
    place: Place
    where: str  # the file and line, for messages
    patient: str | None = None  # as the split's own table gives them
    series: str | None = None
    seems: Literal["image", "mask"] | None = None  # by its name, for a file that was found in a part's folder
