"""Which samples a model has in effect seen: those that any route links to what it trained or validated on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from busdata.ingestion.ids import Ids, hashed_id, patient_link
from busdata.scoring.metrics import TRAINING, UNSEEN, VALIDATION
from busdata.scoring.run import Seen
from busdata.sources.record import series_key
from busdata.splits.leaks import find_leaks, linked_groups
from busdata.store.folder import Store
from busdata.store.key import FROM_PATTERN, DamagedKey, read_key
from busdata.workspace import Workspace

_OF_THE_RUN = "\x01"  # begins the id and the dataset of a run's sample, beside a workspace's that may have the same
ENDS = ["a", "b", "kind"]


@dataclass(frozen=True)
class Links:
    """All that the leak check goes by."""

    samples: pd.DataFrame
    pairs: pd.DataFrame

    def exposure(self, scored: Sequence[str], train: Sequence[str], val: Sequence[str]) -> pd.DataFrame:
        """Make a row for each scored sample: whether it was `seen`, by which `route`, and the `partner` that was."""
        parts = {"train": train, "val": val, "test": scored}
        split = pd.DataFrame([(one, part) for part, ids in parts.items() for one in ids], columns=["sample_id", "part"])
        found = dict.fromkeys(scored, (UNSEEN, "", ""))
        several = split["part"].nunique() > 1
        crossings = find_leaks(self.samples, self.pairs, split.assign(fold=None)).crossings if several else ()
        for part, seen in (("val", VALIDATION), ("train", TRAINING)):
            for crossing in crossings:
                if crossing.parts == (part, "test"):
                    for leak in crossing.held_out():
                        found[leak.sample_id] = seen, leak.route, leak.partner.removeprefix(_OF_THE_RUN)
        rows = pd.DataFrame(found.values(), columns=["seen", "route", "partner"])
        return rows.mask(rows == "").assign(sample_id=list(found))

    def groups(self) -> "pd.Series[int]":
        return linked_groups(self.samples, self.pairs)


def run_sample_ids(seen: Seen, part: str) -> list[str]:
    """List the ids that `with_run_samples` gives to a part of a run."""
    rows = seen.table.rows
    return (_OF_THE_RUN + rows["sample_id"][rows["part"] == part]).tolist()


def absent(seen: Seen, samples: pd.DataFrame) -> pd.DataFrame:
    """Find the run's frames that the workspace does not hold, and that its audit has therefore not compared."""
    rows = seen.table.rows
    return rows[rows["blank"].isin([False]) & ~rows["pixel_hash"].isin(samples["pixel_hash"])]


def with_run_samples(links: Links, seen: Seen, workspace: Workspace) -> Links:
    """Add a run's samples to the workspace's. Their patients and series bind as they are; their pixels give pairs."""
    own = links.samples
    rows = _marked(_with_present_ids(seen, workspace))
    missing = _marked(absent(seen, own))
    distinct = rows[rows["blank"].isin([False])].drop_duplicates(["pixel_hash", "part"])
    pairs = [links.pairs[ENDS], _joined(distinct, own, ["pixel_hash"], "identical")]
    if len(missing):
        own = _with_training_ids(own, seen, workspace)
        rows = _with_present_series(rows, own, seen, workspace)
        seen.load_into(set(missing["pixel_hash"]), workspace.cache)
        datasets = [reading.dataset for reading in workspace.readings().values()]
        published = {dataset.name: dataset.source for dataset in datasets if dataset.card.published}
        released = own.assign(source=own["dataset"].map(published).astype("str")).dropna(subset="source")
        # A release's file is the same scan, even where it was processed beyond recognition.
        pairs.append(_joined(missing, released, ["source", "path", "frame_index"], "copy"))
        compared = missing.assign(pixel_hash=missing["pixel_hash"].map(seen.name_of))
        pairs.append(workspace.pairs_with(compared)[ENDS])
    return Links(pd.concat([own, rows], ignore_index=True), pd.concat(pairs, ignore_index=True))


def training_key(seen: Seen) -> bytes | None:
    """Read the key with which the run's ids were hashed, from around the run, or else from where its workspace was."""
    folders = list(seen.folder.resolve().parents)
    if "workspace" in seen.table.parameters:
        folders.append(Path(seen.table.parameters["workspace"]))
    for folder in folders:
        with suppress(DamagedKey):
            return read_key(Store(folder).key_file)
    return None


def _with_training_ids(samples: pd.DataFrame, seen: Seen, workspace: Workspace) -> pd.DataFrame:
    """Give the workspace's samples also the ids that they would have in the workspace where the run trained."""
    key = training_key(seen)
    if key is None:
        return samples
    ids_of = {}
    for name, reading in workspace.readings().items():
        ids = Ids(reading.dataset, lambda: key)
        for record in reading.records:
            facts = ids.of(record, several_frames=False)
            ids_of[name, record.path] = [*filter(None, [facts["patient_id"]]), *facts["links"]]
    files = zip(samples["dataset"], samples["path"], samples["links"], strict=True)
    links = [[*known, *ids_of[dataset, path]] for dataset, path, known in files]
    return samples.assign(links=pd.Series(links, samples.index))


def _with_present_series(rows: pd.DataFrame, samples: pd.DataFrame, seen: Seen, workspace: Workspace) -> pd.DataFrame:
    """Give a run's samples the ids that their series have here.

    The run has them hashed with its own key, or as they were written. Format 1 took a clip's name for its patient's.
    """
    key = training_key(seen)
    series_of = dict(zip(zip(samples["dataset"], samples["path"], strict=True), samples["series_id"], strict=True))
    present = {}
    for name, reading in workspace.readings().items():
        scope = reading.dataset.scope
        for record in reading.records:
            if record.series is None:
                continue
            forms = [f"{scope}:{record.series}"]
            if key is not None:
                forms.append(hashed_id(key, scope, record.series))
                forms.append(hashed_id(key, scope, series_key(record.series)) + FROM_PATTERN)
            present.update(dict.fromkeys(forms, series_of[name, record.path]))
    series = rows["series_id"].map(present).astype("str").fillna(rows["series_id"])
    if seen.table.version == 1:
        series = series.fillna(rows["patient_id"].map(present).astype("str"))
    return rows.assign(series_id=series)


def _with_present_ids(seen: Seen, workspace: Workspace) -> pd.DataFrame:
    """Give a run's samples their hashed ids, of which one of format 1 holds some as they were written."""
    rows = seen.table.rows
    if seen.table.version > 1 or not workspace.store.has_had_key():
        return rows
    links = []
    for patient_id, known in zip(rows["patient_id"].fillna(""), rows["links"], strict=True):
        scope, _, patient = patient_id.partition(":")
        links.append([*known, patient_link(workspace.store.key, scope, patient)] if patient else known)
    return rows.assign(links=pd.Series(links, rows.index))


def _marked(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(sample_id=_OF_THE_RUN + rows["sample_id"], dataset=_OF_THE_RUN + rows["dataset"])


def _joined(first: pd.DataFrame, second: pd.DataFrame, keys: list[str], kind: str) -> pd.DataFrame:
    """Pair the samples of two tables that agree in the `keys`."""
    a = first[keys].assign(a=first["sample_id"])
    b = second[keys].assign(b=second["sample_id"])
    return a.merge(b, on=keys).assign(kind=kind)[ENDS]
