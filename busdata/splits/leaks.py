"""Checking a split for leaks, from pairs and ids alone: nothing here trusts the groups that made the split."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations
from typing import NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from busdata.duplicates.groups import lacks_patient
from busdata.errors import BusdataError
from busdata.graph import components
from busdata.splits.split import PARTS

Integers = NDArray[np.intp]

ROUTES = ("same-file", "identical", "copy", "same-view", "patient", "series", "chain")  # the strongest first
TEST_SHARE = 0.2  # of a random split
_COLUMNS = ["sample_id", "dataset", "patient_id", "links", "series_id", "pixel_hash", "listed_group"]


@dataclass(frozen=True)
class Leak:
    """A sample in `part`, and its most closely linked partner in the other part of the crossing."""

    sample_id: str
    part: str
    partner: str
    route: str


@dataclass(frozen=True)
class Crossing:
    """Two parts that are linked. `images` counts the leaking samples of each, and `routes` divides that by route."""

    parts: tuple[str, str]
    images: dict[str, int]
    routes: dict[str, dict[str, int]]
    leaks: tuple[Leak, ...]

    def held_out(self) -> tuple[Leak, ...]:
        """The leaks of the second part, which is the one that is scored: val or test beside train."""
        return self.leaks[self.images[self.parts[0]] :]


@dataclass(frozen=True)
class Leaks:
    """The leaks of a split. For the datasets `without_patients`, `clean` means free of detected duplicates only."""

    clean: bool
    parts: dict[str, int]  # the number of samples in each part or fold
    crossings: tuple[Crossing, ...]  # only the pairs of parts that leak
    leaking: int  # samples linked to any other part
    excluded: int
    unassigned: int  # samples that the split does not list
    without_patients: tuple[str, ...]
    # Samples in its parts that the audit could not compare; and those of them for which neither their series nor the
    # user vouches. With any of the latter a split is not clean, even if nothing is `leaking`.
    uncompared: tuple[str, ...] = field(default=(), kw_only=True)
    blind: tuple[str, ...] = field(default=(), kw_only=True)

    def __bool__(self) -> NoReturn:
        raise TypeError("A verdict is neither true nor false. Test its .clean, as in: assert leaks(...).clean")

    def leaking_ids(self) -> set[str]:
        return {leak.sample_id for crossing in self.crossings for leak in crossing.leaks}


def find_leaks(samples: pd.DataFrame, pairs: pd.DataFrame, split: pd.DataFrame) -> Leaks:
    """Find the samples that are linked to another part.

    `samples` and `pairs` must be the whole workspace's, since a chain may run through any sample.
    """
    samples = samples.reindex(columns=_COLUMNS).sort_values("sample_id", ignore_index=True)
    members = read_parts(samples, split)
    links = _Links(samples, pairs)
    placed = np.zeros(len(samples), bool)
    reached = np.zeros(len(samples), int)  # by component, the number of parts that it is in
    for rows in members.values():
        placed[rows] = True
        reached[links.component[rows]] += 1  # once for each component, however many of the rows it has
    crosses = placed & (reached[links.component] > 1)
    leaking = {name: rows[crosses[rows]] for name, rows in members.items() if crosses[rows].any()}
    crossings = (_crossing(links, leaking, first, second) for first, second in combinations(leaking, 2))
    anonymous = samples["dataset"][lacks_patient(samples) & placed]
    return Leaks(
        clean=not leaking,
        parts={name: len(rows) for name, rows in members.items()},
        crossings=tuple(crossing for crossing in crossings if crossing.leaks),
        leaking=int(crosses.sum()),
        excluded=int((split["part"] == "excluded").sum()),
        unassigned=len(samples) - split["sample_id"].nunique(),
        without_patients=tuple(sorted(anonymous.unique())),
    )


def linked_groups(samples: pd.DataFrame, pairs: pd.DataFrame) -> "pd.Series[int]":
    """Give each sample's id a number that all samples share which any route links."""
    samples = samples.reindex(columns=_COLUMNS).sort_values("sample_id", ignore_index=True)
    return pd.Series(_Links(samples, pairs).component, samples["sample_id"], dtype=int)


def _crossing(links: "_Links", leaking: dict[str, Integers], first: str, second: str) -> Crossing:
    sides = {
        first: links.leaks(first, leaking[first], leaking[second]),
        second: links.leaks(second, leaking[second], leaking[first]),
    }
    counts = {name: Counter(leak.route for leak in leaks) for name, leaks in sides.items()}
    return Crossing(
        parts=(first, second),
        images={name: len(leaks) for name, leaks in sides.items()},
        routes={name: {route: count[route] for route in ROUTES if count[route]} for name, count in counts.items()},
        leaks=(*sides[first], *sides[second]),
    )


@dataclass(frozen=True)
class _Paired:
    """A route along single pairs, each listed in both directions."""

    name: str
    a: Integers
    b: Integers

    def partners(self, rows: Integers, others: Integers) -> Integers:
        across = np.isin(self.b, others)
        return _lowest(self.a[across], self.b[across], rows)


@dataclass(frozen=True)
class _Shared:
    """A route between all samples with the same key."""

    name: str
    key: Integers

    def partners(self, rows: Integers, others: Integers) -> Integers:
        return _lowest(self.key[others], others, self.key[rows])


def _lowest(keys: Integers, values: Integers, wanted: Integers) -> Integers:
    """The lowest value under each wanted key, or -1."""
    return pd.Series(values).groupby(keys).min().reindex(wanted, fill_value=-1).to_numpy(np.intp)


class _Links:
    """Every way in which samples are linked. A sample is its position in `samples`."""

    def __init__(self, samples: pd.DataFrame, pairs: pd.DataFrame) -> None:
        self.ids: list[str] = samples["sample_id"].tolist()
        a, b = _positions(samples, pairs["a"]), _positions(samples, pairs["b"])
        person = _sharing(pd.concat([samples["patient_id"], samples["links"].explode()]))
        sweep = _sharing(samples["series_id"])
        listed = _sharing(samples["listed_group"])
        each = np.arange(len(samples))
        self.component = components(len(each), *np.hstack([[a, b], person, sweep, listed]))

        def paired(kind: str) -> _Paired:
            kept = pairs["kind"].isin([kind]).to_numpy()
            return _Paired(kind, np.append(a[kept], b[kept]), np.append(b[kept], a[kept]))

        def joined(*kinds: str) -> Integers:
            kept = pairs["kind"].isin(kinds).to_numpy()
            return components(len(each), a[kept], b[kept])

        # Many copies of one frame may be stored as a spanning set of pairs, so a copy of a copy is a copy.
        self.routes: list[_Paired | _Shared] = [
            _Shared("same-file", each),
            paired("identical"),
            _Shared("identical", joined("identical")),
            paired("copy"),
            _Shared("copy", joined("identical", "copy")),
            paired("same-view"),
            _Shared("patient", components(len(each), *person)),
            _Shared("series", components(len(each), *sweep)),
            _Shared("patient", components(len(each), *listed)),  # or a series: a stored split keeps no ids
            _Shared("chain", self.component),
        ]

    def leaks(self, part: str, rows: Integers, others: Integers) -> list[Leak]:
        """Those of a part's `rows` that are linked to any of the `others`, each by its strongest route."""
        rows = rows[np.isin(self.component[rows], self.component[others])]
        if not len(rows):
            return []
        partners = np.array([route.partners(rows, others) for route in self.routes])
        strongest = (partners >= 0).argmax(axis=0)
        closest = partners[strongest, np.arange(len(rows))]
        found = zip(rows.tolist(), closest.tolist(), strongest.tolist(), strict=True)
        return [Leak(self.ids[row], part, self.ids[partner], self.routes[route].name) for row, partner, route in found]


def _positions(samples: pd.DataFrame, ids: "pd.Series[str]") -> Integers:
    positions = pd.Index(samples["sample_id"]).get_indexer(pd.Index(ids))
    if (positions < 0).any():
        unknown = ids[positions < 0].iloc[0]
        raise BusdataError(f"The audit's pairs name {unknown}, which is not in the workspace. Run busdata audit.")
    return np.asarray(positions, np.intp)


def _sharing(ids: "pd.Series[str]") -> Integers:
    """Edges from each sample, named by the index of `ids`, to the first sample with the same id."""
    known = ids.dropna()
    rows = known.index.to_series()
    return np.array([rows, rows.groupby(pd.factorize(known)[0]).transform("first")], np.intp)


def read_parts(samples: pd.DataFrame, split: pd.DataFrame) -> dict[str, NDArray[np.intp]]:
    """The positions in `samples` of each part's members, each fold being a part. A sample may be in several.

    Beside folds, the training rows without one train in every fold, and form the part `train`.
    """
    position = pd.Index(samples["sample_id"]).get_indexer(pd.Index(split["sample_id"]))
    _refuse(split, position < 0, "names a sample that is not in the workspace", "Ingest its dataset or fix the name.")
    _refuse(split, split.duplicated(["sample_id", "part", "fold"]), "repeats a sample", "Give each sample one row.")
    known = split["part"].isin([*PARTS, "excluded"])
    _refuse(split, ~known, "has an unknown part", "Use train, val, test or excluded.", show="part")

    placed = (split["part"] != "excluded").to_numpy(bool)
    rows = split[placed]
    position = position[placed]
    unreadable = samples["pixel_hash"].isna().to_numpy()[position]
    _refuse(rows, unreadable, "uses an unreadable image, which cannot be checked", "Repair the file or exclude it.")

    keys = pd.DataFrame({"part": pd.Index(PARTS).get_indexer(pd.Index(rows["part"])), "fold": _folds(rows)})
    by_part = keys.groupby(["part", "fold"], dropna=False)
    names = [part_name(PARTS[part], fold) for part, fold in by_part.size().index]
    if len(names) < 2:
        found = f"only {names[0]}" if names else "none"
        raise BusdataError(f"A leak check needs two parts or folds with samples, and the split has {found}. Add one.")
    part = by_part.ngroup().to_numpy()
    return {name: np.sort(position[part == index]) for index, name in enumerate(names)}


def part_name(part: str, fold: float) -> str:
    return part if pd.isna(fold) else f"fold {fold:.0f}"


def _folds(rows: pd.DataFrame) -> NDArray[np.float64]:
    """Each row's fold, or NaN."""
    given = rows["fold"].notna().to_numpy()
    training = (rows["part"] == "train").to_numpy(bool)
    folds = pd.to_numeric(rows["fold"], errors="coerce").to_numpy(float, na_value=np.nan)
    whole = np.isfinite(folds) & (folds >= 0) & (folds == np.floor(folds))
    _refuse(rows, given & ~whole, "has a fold that is not a whole number", "Number the folds from 0.", show="fold")
    _refuse(rows, given & ~training, "gives a fold outside train", "Under folds, call every validating row train.")
    return folds


def _refuse(
    rows: pd.DataFrame, bad: "pd.Series[bool] | NDArray[np.bool_]", cause: str, fix: str, show: str | None = None
) -> None:
    """Refuse the split if any row is `bad`. The message names the first, with its value in the column `show`."""
    if not bad.any():
        return
    first = rows[bad].iloc[0]
    others = int(bad.sum()) - 1
    value = f"'{first[show]}' for " if show else ""
    more = f" and {others:,} more" if others else ""
    raise BusdataError(f"The split {cause}: {value}{first['sample_id']}{more}. {fix}")


def random_leak(groups: "pd.Series[int]") -> float:
    """The expected share of a random 80/20 split's test images that have a member of their group in training.

    `groups` holds each image's group. The test part is a fifth of the images, rounded up as scikit-learn does.
    A test image is safe only when the rest of its group was drawn for the test part too.
    """
    sizes = groups.value_counts().to_numpy()
    total = len(groups)
    if not sizes.any():
        return 0.0
    drawn = np.arange(1, sizes.max())
    next_is_test = np.maximum(np.ceil(TEST_SHARE * total) - drawn, 0) / (total - drawn)
    safe = np.cumprod(np.append(1.0, next_is_test))
    return float(sizes @ (1 - safe[sizes - 1]) / total)
