"""A split, ours or anybody's: its folds, which rows train and validate in each, and whether it is stale."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from busdata.errors import BusdataError
from busdata.questions import Question
from busdata.splits.doubts import ColumnDoubt
from busdata.store.digests import table_digest
from busdata.store.key import FROM_PATTERN
from busdata.store.schemas import SAMPLES, TEXT
from busdata.store.tables import Table
from busdata.wording import counted, ranges

OFFICIAL = "official"  # the name that stands for the publishers' splits
PARTS = ("train", "val", "test")
ANNOTATIONS = ("mask_hash", "supervision", "label", "boxes")
DIGESTED = pa.schema(
    (name, SAMPLES.columns[name])
    for name in ("sample_id", "series_id", "frame_index", "pixel_hash", "supervision", "mask_hash", "boxes")
)


@dataclass(frozen=True)
class Split:
    """Which samples are in which part and fold.

    `rows` have a sample_id, part and fold, and a sample that somebody lists in two parts has two. A stored split's rows
    have all the columns of its table. Where somebody's split has several rounds, each is a Split.
    """

    name: str
    rows: pd.DataFrame
    round: str = ""
    scheme: str = ""  # the rounds of one scheme may be the folds of one cross-validation
    digest: str = ""  # of its table, if it is stored
    parameters: Mapping[str, Any] = field(default_factory=dict)  # likewise

    @classmethod
    def stored(cls, name: str, table: Table) -> "Split":
        return cls(name, table.rows, digest=table.digest, parameters=table.parameters)

    @property
    def folds(self) -> list[int]:
        return sorted(self.rows["fold"].dropna().unique().tolist())

    @property
    def fold_range(self) -> str:
        """Such as "0–4"."""
        return ranges(self.folds)

    def choose_folds(self, chosen: int | None = None) -> list[int | None]:
        """The chosen fold, or all of them; None alone where the split has no folds."""
        if chosen is None:
            return [*self.folds] or [None]
        if chosen not in self.folds:
            choice = f"Choose from {self.fold_range}" if self.folds else "It has no folds, so leave out --fold"
            raise BusdataError(f"The split {self.name} has no fold {chosen}. {choice}.")
        return [int(chosen)]

    def parts(self, fold: int | None = None) -> dict[str, pd.DataFrame]:
        """The train, val and test rows. Those of `fold` validate, and a training row without a fold always trains."""
        part = self.rows["part"]
        if fold is not None:
            part = part.mask(self._is_in(fold), "val")
        return {name: self.rows[part == name] for name in PARTS}

    def fold_rows(self, fold: int) -> pd.DataFrame:
        """The fold's own rows, without those of a val part that lies beside the folds."""
        return self.rows[self._is_in(fold)]

    def _is_in(self, fold: int) -> "pd.Series[bool]":
        return self.rows["fold"].isin([fold])

    def place(self, samples: pd.DataFrame) -> "Split":
        """The stored split of these samples alone: its rows are theirs, with their part, fold and reason."""
        places = self.rows[["sample_id", "part", "fold", "reason"]]
        described = samples.drop(columns=["part", "fold", "reason"], errors="ignore")  # a source's own columns
        return replace(self, rows=described.merge(places, on="sample_id"))

    def among(self, samples: pd.DataFrame) -> "Split":
        """Without the rows of samples that are gone."""
        return replace(self, rows=self.rows[self.rows["sample_id"].isin(samples["sample_id"])])

    def with_listed_groups(self, samples: pd.DataFrame) -> pd.DataFrame:
        """The samples with the links that the stored split has kept of its own table's patients and series."""
        groups = self.rows.set_index("sample_id")["listed_group"]
        return samples.assign(listed_group=samples["sample_id"].map(groups).astype("Int64"))

    def gone(self, samples: pd.DataFrame) -> list[str]:
        """The samples in its parts that are not among `samples`."""
        ids = self._used["sample_id"]
        return ids[~ids.isin(samples["sample_id"])].tolist()

    def changed(self, samples: pd.DataFrame) -> list[str]:
        """The samples in the stored split's parts whose pixels or annotations are not what they were.

        Their patients and series may have changed: whether those now link two parts is for the leak check to say.
        """
        now = samples[["sample_id", "pixel_hash"]].assign(annotation_hash=annotation_hashes(samples))
        both = self._used.merge(now, on="sample_id", suffixes=("", "_now"))
        other_pixels = both["pixel_hash"].fillna("") != both["pixel_hash_now"].fillna("")
        other_annotations = both["annotation_hash"] != both["annotation_hash_now"]
        return both["sample_id"][other_pixels | other_annotations].tolist()

    def withdrawn(self, excluded: Collection[str]) -> list[str]:
        """The samples in its parts that the user has since `excluded`."""
        ids = self._used["sample_id"]
        return ids[ids.isin(list(excluded))].tolist()

    @property
    def _used(self) -> pd.DataFrame:
        return self.rows[self.rows["part"] != "excluded"]

    def why_stale(self, samples: pd.DataFrame, excluded: Collection[str]) -> str | None:
        """The cause and what to do about it, or None if the stored split is current."""
        stale = self.gone(samples) + self.changed(samples)
        if stale:
            return (
                f"The split {self.name} is stale: since it was made, {counted(len(stale), 'sample')} changed or went, "
                f"such as {stale[0]}. Restore the files, or make a new split."
            )
        return self.why_withdrawn(excluded, f"The split {self.name}")

    def why_withdrawn(self, excluded: Collection[str], title: str = "The split") -> str | None:
        """As `why_stale`, for the user's exclusions alone."""
        withdrawn = self.withdrawn(excluded)
        if not withdrawn:
            return None
        return (
            f"{title} holds {counted(len(withdrawn), 'sample')} that you have excluded, such as {withdrawn[0]}. "
            "Make a new split, or undo the decision; if it is only a copy of one that you named, you may keep it."
        )

    def why_blind(self, blind: Collection[str]) -> str | None:
        """As `why_stale`, for the `blind` samples, which cannot be compared and for which nothing vouches."""
        held = self.withdrawn(blind)
        if not held:
            return None
        return (
            f"The split {self.name} holds {counted(len(held), 'sample')} that cannot be compared, such as {held[0]}, "
            f"so it is not known to be clean. Run busdata split NEW --extend {self.name} to leave out each such "
            "sample, or keep it in decisions.csv if you know that it has no copy."
        )


@dataclass(frozen=True)
class Resolved:
    """A split that is ready to be judged."""

    rounds: list[Split]  # one, unless it has rounds; a stored split may name samples that are gone
    samples: pd.DataFrame  # all the workspace's, with the links that the split's own table gives
    read: tuple[str, ...] = ()  # the files and folders that gave it
    ingested: tuple[str, ...] = ()  # the datasets that its folders became
    copies: dict[Path, tuple[str, ...]] = field(default_factory=dict)  # files with the pixels of samples
    questions: tuple[Question, ...] = ()  # about the paths in its folders, which no single dataset raises
    doubts: tuple[ColumnDoubt, ...] = ()  # the columns of its tables that may link more
    notes: tuple[str, ...] = ()  # on what in its tables was not used

    @property
    def name(self) -> str:
        return self.rounds[0].name

    @property
    def stored(self) -> Split | None:
        """The split, if it is one of the workspace's own."""
        return self.rounds[0] if self.rounds[0].digest else None

    def copies_of(self, samples: set[str]) -> dict[str, list[str]]:
        """For each of `samples` that has any, the files that stand for it."""
        files = defaultdict(list)
        for path, originals in sorted(self.copies.items()):
            for sample in samples.intersection(originals):
                files[sample].append(str(path))
        return dict(sorted(files.items()))


def fold_title(split: str, fold: int | None) -> str:
    return split if fold is None else f"{split}, fold {fold}"


def rows_digest(rows: pd.DataFrame) -> str:
    """Digest the samples' names, pixels and annotations, in any order.

    A prior or a run knows its own rows by it. A series that a pattern gave only binds stills, as a patient's id does,
    and so is no part of it.
    """
    rows = rows.assign(series_id=rows["series_id"].mask(rows["series_id"].str.endswith(FROM_PATTERN, na=False)))
    return table_digest(pa.Table.from_pandas(rows, DIGESTED, preserve_index=False).sort_by("sample_id"))


def annotation_hashes(samples: pd.DataFrame) -> list[str]:
    """A short digest of each sample's mask, boxes and label, which is the same in every workspace."""
    fields = [_text(pa.array(samples[name], SAMPLES.columns[name])).fill_null("") for name in ANNOTATIONS]
    lines = pc.binary_join_element_wise(*fields, "\0").cast(pa.binary())
    return [sha256(line).hexdigest()[:16] for line in lines.to_numpy(zero_copy_only=False)]


def _text(column: pa.Array) -> pa.Array:
    if not pa.types.is_list(column.type):
        return column.cast(TEXT)
    boxes = column.cast(pa.list_(pa.list_(TEXT)))
    return pc.binary_join(pa.ListArray.from_arrays(boxes.offsets, pc.binary_join(boxes.values, ",")), ";")


def choose_rounds(rounds: list[Split], wanted: str | None) -> list[Split]:
    """Keep the round or the scheme of that name, or all of them."""
    chosen = [one for one in rounds if wanted is None or wanted in (one.round, one.scheme)]
    if not chosen:
        names = round_names(rounds)
        raise BusdataError(f"There is no round '{wanted}'. " + (f"Choose from {names}." if names else "Omit --round."))
    return chosen


def round_names(rounds: Sequence[Split]) -> str:
    """List all that --round can choose, for a message."""
    return ", ".join(dict.fromkeys(name for one in rounds for name in (one.scheme, one.round) if name))


def rows_of_places(rows: Sequence[Sequence[object]]) -> pd.DataFrame:
    """Make a split's rows from samples with their part and fold. One that is both used and excluded is used."""
    table = pd.DataFrame(rows, columns=["sample_id", "part", "fold"])
    table = table.astype({"sample_id": "str", "part": "str", "fold": "Int64"}).drop_duplicates()
    used = table["part"] != "excluded"
    return table[used | ~table["sample_id"].isin(table["sample_id"][used])].reset_index(drop=True)
