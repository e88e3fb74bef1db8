"""A workspace's own splits: their names, and their tables, which tell that one is stale and can rebuild it."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from busdata.arguments import StrPath
from busdata.errors import BusdataError
from busdata.graph import components
from busdata.splits.assignment import codes
from busdata.splits.split import OFFICIAL, annotation_hashes
from busdata.store.digests import digest, table_digest
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.store.tables import Table

if TYPE_CHECKING:
    from busdata.splits.balance import PartBalance
    from busdata.splits.extend import Changes
    from busdata.splits.request import Request, Rules

Given = TypeVar("Given")


@dataclass(frozen=True)
class SplitSummary:
    """What `busdata.split` returns."""

    name: str
    path: Path
    fingerprint: str  # of which pixels are in which part and fold
    request: "Request"
    rules: "Rules"
    parts: tuple["PartBalance", ...]
    counted: str  # what the shares are of: "images", "images with masks" or "images with annotations"
    excluded: int
    exclusions: dict[str, int]  # by cause; all but "with errors" are deliberate
    misses: tuple[str, ...]  # where whole groups kept a part from its share of the images, patients or labels
    without_patients: tuple[str, ...]  # datasets for which the split is free of detected duplicates only
    origin: "Changes | None"  # the split that this one extends or rebuilds
    rows: pd.DataFrame


def name_of(split: SplitSummary | Given, manifests: StrPath) -> str | Given:
    """Turn a result of `split` into its name, which holds only in its own workspace. Anything else stays as it is."""
    if not isinstance(split, SplitSummary):
        return split
    if split.path.resolve() != Store(Path(manifests)).path(SPLIT, split.name).resolve():
        raise BusdataError(f"The split {split.name} is not of {manifests}. Give manifests='{split.path.parents[1]}'.")
    return split.name


def require_split(store: Store, name: str) -> None:
    """Refuse a name that none of the workspace's splits has."""
    store.require_datasets()
    if not isinstance(name, str | os.PathLike):
        raise BusdataError(f"A split is given by its name, not as a {type(name).__name__}. Pass its .name.")
    names = store.names(SPLIT)
    if name not in names:
        choice = f"Choose from {', '.join(names)}" if names else "Make one with busdata split"
        if os.path.exists(name):  # noqa: PTH110, as Path.exists raises on a name that is too long
            choice += f", or take that one in with busdata leaks {shlex.quote(os.fspath(name))} --fix NAME"
        raise BusdataError(f"There is no split named {name} in {store.root}. {choice}.")


def require_split_name(store: Store, name: str) -> None:
    """Refuse a bad name for a new split before the slow part. One with a slash is a path or ratios, by mistake."""
    store.path(SPLIT, name)
    if name == OFFICIAL:
        raise BusdataError("The name official stands for the publishers' splits. Choose another.")
    if "/" in name or "\\" in name:
        raise BusdataError(
            f"{name} cannot be the new split's name, since it has a slash. Give a name such as main. "
            "Datasets come in through busdata audit PATH, and shares through --ratios."
        )


def write_split(store: Store, name: str, table: Table, force: bool) -> Path:
    """Write a table from `split_table`. It replaces a different split only by `force`."""
    path = store.path(SPLIT, name)
    try:
        stored = store.read(SPLIT, name) if path.exists() else None
    except BusdataError:
        if not force:
            raise
        stored = None
    if stored and table_digest(stored.arrow.select(list(SPLIT.columns))) == table.digest:
        # A release may have stored further columns, and its runs know their split by the digest of them all.
        table = replace(table, arrow=stored.arrow)
    elif stored and not force:
        raise BusdataError(f"A different split is already named {name}. Choose another name, or add --force.")
    store.write(SPLIT, table, name)
    return path


def split_table(
    rows: pd.DataFrame, samples: pd.DataFrame, inputs: Mapping[str, str], parameters: Mapping[str, Any]
) -> Table:
    """Make a split's table of rows with a `sample_id`, `part`, `fold` and `reason`. Adds hashes and a fingerprint."""
    rows = rows[["sample_id", "part", "fold", "reason"]].reset_index(drop=True)
    samples = samples.reset_index(drop=True)
    if not samples["sample_id"].equals(rows["sample_id"]):
        samples = rows[["sample_id"]].merge(samples, how="left")
    rows = rows.assign(pixel_hash=samples["pixel_hash"], annotation_hash=annotation_hashes(samples))
    rows["listed_group"] = samples.reindex(columns=["listed_group"])["listed_group"].astype("Int64")
    return Table.of(SPLIT, rows, inputs, {**parameters, "fingerprint": fingerprint(rows)})


def fingerprint(rows: pd.DataFrame) -> str:
    """Digest which pixels are in which part and fold. Names, ids, annotations and excluded samples do not count."""
    placed = rows.loc[rows["part"] != "excluded", ["pixel_hash", "part", "fold"]]
    pixels = placed["pixel_hash"].fillna("")
    folds = placed["fold"].astype("str").fillna("")
    lines = pixels + "," + placed["part"] + "," + folds + "\n"
    return digest("".join(sorted(lines.tolist())).encode())[:16]


def listed_groups(sample_ids: "pd.Series[str]", links: list[tuple[str, str]]) -> "pd.Series[int]":
    """Number the samples that the patients and series of a split's own table join, for the column `listed_group`.

    These links bind that split and every one made from it, though no id is kept. `links` are a sample and an id that
    the table gives it. Groups are numbered as they appear in `sample_ids`.
    """
    table = pd.DataFrame(links, columns=["sample_id", "id"])
    count = len(sample_ids)
    sample_nodes = pd.Index(sample_ids).get_indexer(pd.Index(table["sample_id"]))
    id_nodes = count + codes(table["id"])
    known = sample_nodes >= 0
    group = components(count + len(table), sample_nodes[known], id_nodes[known])[:count]
    return pd.Series(codes(group), sample_ids.index, "Int64").where(sample_ids.isin(table["sample_id"]))
