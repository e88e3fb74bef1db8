"""A split as rounds, each of which is judged on its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.splits.external.entries import Entry, Name
from busdata.splits.external.index import SampleIds
from busdata.splits.split import OFFICIAL, Split


def listed_rounds(title: str, entries: Sequence[Entry], matches: Mapping[Name, SampleIds]) -> list[Split]:
    rows: dict[str | None, list[Sequence[object]]] = defaultdict(list)
    for entry in entries:
        rows[entry.place.round] += [(sample, *entry.place[:2]) for sample in matches.get(entry.name, ())]
    shared = rows.pop(None, [])
    return [Split(title, _table(listed + shared), name or "") for name, listed in (rows or {"": []}).items()]


def official_rounds(readings: Sequence[Reading]) -> list[Split]:
    """Parts of one release that were ingested apart are judged together."""
    releases = defaultdict(list)
    for reading in readings:
        if reading.official.arrow.num_rows:
            releases[reading.dataset.source].append(reading)
    if not releases:
        raise BusdataError(
            f"There is no official split in {', '.join(reading.dataset.name for reading in readings)}. "
            "If the publishers gave one, put its files beside the images; or give the path of a split."
        )
    rounds = []
    for parts in releases.values():
        placed = pd.concat([reading.official.rows for reading in parts]).assign(fold=None)
        for title, rows in placed.groupby("scheme"):
            scheme = f"{'+'.join(reading.dataset.name for reading in parts)}/{title}"
            for turn, one in rows.groupby("round"):
                name = f"{scheme}/{turn}" if turn or rows["round"].nunique() > 1 else scheme
                places = one[["sample_id", "part", "fold"]].to_numpy().tolist()
                rounds.append(Split(OFFICIAL, _table(places), name, scheme))
    return rounds


def choose_rounds(rounds: list[Split], wanted: str | None) -> list[Split]:
    """The round or the scheme of that name."""
    chosen = [one for one in rounds if wanted is None or wanted in (one.round, one.scheme)]
    if not chosen:
        names = round_names(rounds)
        raise BusdataError(f"There is no round '{wanted}'. " + (f"Choose from {names}." if names else "Omit --round."))
    return chosen


def round_names(rounds: Sequence[Split]) -> str:
    """All that --round can choose, for a message."""
    return ", ".join(dict.fromkeys(name for one in rounds for name in (one.scheme, one.round) if name))


def _table(rows: Sequence[Sequence[object]]) -> pd.DataFrame:
    """A sample that is both used and excluded is used."""
    table = pd.DataFrame(rows, columns=["sample_id", "part", "fold"])
    table = table.astype({"sample_id": "str", "part": "str", "fold": "Int64"}).drop_duplicates()
    used = table["part"] != "excluded"
    return table[used | ~table["sample_id"].isin(table["sample_id"][used])].reset_index(drop=True)
