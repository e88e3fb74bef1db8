"""Which samples a model has in effect seen: those that any route links to what it trained or validated on."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from busdata.scoring.metrics import TRAINING, UNSEEN, VALIDATION
from busdata.scoring.run import Seen
from busdata.splits.leaks import find_leaks, linked_groups
from busdata.workspace import Workspace

REMEMBERED = "\x01"  # begins the id and the dataset of a run's sample, beside a workspace's that may have the same
ENDS = ["a", "b", "kind"]


@dataclass(frozen=True)
class Links:
    """All that the leak check goes by."""

    samples: pd.DataFrame
    pairs: pd.DataFrame

    def exposure(self, scored: Sequence[str], train: Sequence[str], val: Sequence[str]) -> pd.DataFrame:
        """A row for each scored sample: whether it was `seen`, by which `route`, and the `partner` that was."""
        parts = {"train": train, "val": val, "test": scored}
        split = pd.DataFrame([(one, part) for part, ids in parts.items() for one in ids], columns=["sample_id", "part"])
        found = dict.fromkeys(scored, (UNSEEN, "", ""))
        several = split["part"].nunique() > 1
        crossings = find_leaks(self.samples, self.pairs, split.assign(fold=None)).crossings if several else ()
        for part, seen in (("val", VALIDATION), ("train", TRAINING)):
            for leak in (leak for one in crossings if one.parts == (part, "test") for leak in one.held_out()):
                found[leak.sample_id] = seen, leak.route, leak.partner.removeprefix(REMEMBERED)
        rows = pd.DataFrame(found.values(), columns=["seen", "route", "partner"])
        return rows.mask(rows == "").assign(sample_id=list(found))

    def groups(self) -> "pd.Series[int]":
        return linked_groups(self.samples, self.pairs)


def remembered(seen: Seen, part: str) -> list[str]:
    """The ids that `with_memory` gives to a part of a run."""
    rows = seen.table.rows
    return (REMEMBERED + rows["sample_id"][rows["part"] == part]).tolist()


def absent(seen: Seen, samples: pd.DataFrame) -> pd.DataFrame:
    """The run's frames that the workspace does not hold, and that its audit has therefore not compared."""
    rows = seen.table.rows
    return rows[rows["blank"].isin([False]) & ~rows["pixel_hash"].isin(samples["pixel_hash"])]


def with_memory(links: Links, seen: Seen, workspace: Workspace) -> Links:
    """Add a run's samples to the workspace's. Their patients and series bind as they are; their pixels give pairs."""
    rows, missing, own = _marked(seen.table.rows), _marked(absent(seen, links.samples)), links.samples
    distinct = rows[rows["blank"].isin([False])].drop_duplicates(["pixel_hash", "part"])
    pairs = [links.pairs[ENDS], _joined(distinct, own, ["pixel_hash"], "identical")]
    if len(missing):
        seen.load_into(set(missing["pixel_hash"]), workspace.cache)
        datasets = [reading.dataset for reading in workspace.readings().values()]
        published = {dataset.name: dataset.source for dataset in datasets if dataset.card.published}
        released = own.assign(source=own["dataset"].map(published).astype("str")).dropna(subset="source")
        # A release's file is the same scan, even where it was processed beyond recognition.
        pairs.append(_joined(missing, released, ["source", "path", "frame_index"], "copy"))
        pairs.append(workspace.pairs_with(missing)[ENDS])
    return Links(pd.concat([own, rows], ignore_index=True), pd.concat(pairs, ignore_index=True))


def _marked(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(sample_id=REMEMBERED + rows["sample_id"], dataset=REMEMBERED + rows["dataset"])


def _joined(first: pd.DataFrame, second: pd.DataFrame, keys: list[str], kind: str) -> pd.DataFrame:
    a, b = (rows[keys].assign(**{end: rows["sample_id"]}) for end, rows in (("a", first), ("b", second)))
    return a.merge(b, on=keys).assign(kind=kind)[ENDS]
