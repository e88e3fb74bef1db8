"""A run folder: what was trained on what, its checkpoints, and the frames that it has seen."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from busdata.duplicates.fingerprint import EDITION
from busdata.duplicates.first_edition import converted
from busdata.errors import BusdataError
from busdata.store.atomic import publishing, replacing, require_vacant, write_whole
from busdata.store.cache import Cache, fingerprint_key
from busdata.store.digests import digest, value_digest
from busdata.store.folder import Store
from busdata.store.schemas import INTEGER, SAMPLES, SPLIT, TEXT, Schema
from busdata.store.sealed import DAMAGE, seal, unseal
from busdata.store.tables import Table, read_table, write_table
from busdata.workspace import Workspace

KIND = "run"
CARD = "run.json"
# These settings suit a run to its machine, and may change when it resumes.
OF_THE_MACHINE = {"device", "precision", "compile", "micro_batch", "checkpoint_minutes"}
TABLE, FINGERPRINTS = "seen.parquet", "fingerprints.parquet"
AT_ONCE = 256  # fingerprints in memory, of about 30 kB each

_OF_A_SAMPLE = (
    *("sample_id", "dataset", "path", "series_id", "frame_index", "patient_id", "links"),
    *("blank", "phash", "pixel_hash"),
)
SEEN = Schema(
    "seen",
    ("sample_id",),
    {name: SAMPLES.columns[name] for name in _OF_A_SAMPLE}
    | {"source": TEXT, "part": TEXT, "split_group": INTEGER, "fingerprint_hash": TEXT},
    "Restore it from a backup, or train again.",
)
_PRINTS = pa.schema({"pixel_hash": TEXT, "fingerprint": pa.binary()})
# The outlines in a run's overlays and an evaluation's pictures, as red, green and blue.
TRUE, PREDICTED = (60, 220, 90), (255, 70, 220)  # a green and a magenta, which the colour-blind can part


@dataclass(frozen=True)
class Card:
    """What run.json says. The fields' names are its keys."""

    model: str
    preset: str
    settings: dict[str, Any]  # all of them, the seed among them
    changes: dict[str, Any]  # those that differ from the preset
    split: str
    fold: int | None
    datasets: list[str]  # as they were chosen; empty for all
    counts: dict[str, dict[str, int]]  # by dataset, the samples that train on a `mask` or a `box`, `val` and `unused`
    inputs: dict[str, str]  # the digests of the `split`, the `train` and `val` rows, and the `frames` of their series
    facts: dict[str, Any]  # the model's own: its prior, or its pretrained weights and their licences
    parameters: int
    versions: dict[str, str]
    hardware: dict[str, Any]  # on which it began
    axes: list[str | None] = field(default_factory=list)  # the --axes of its datasets with series; None is the default
    result: dict[str, Any] | None = None  # once it has finished: the best `dice`, its `epoch`, `steps` and `seconds`

    @property
    def effective(self) -> dict[str, Any]:
        """The settings, with the threshold that the prior had where they left it open."""
        if "prior" not in self.facts:
            return dict(self.settings)
        return self.settings | {"threshold": self.facts["prior"]["threshold"]}


@dataclass(frozen=True)
class Run:
    """A run's folder, which need not exist yet."""

    folder: Path

    @property
    def best(self) -> Path:
        return self.folder / "best.safetensors"

    @property
    def last(self) -> Path:
        return self.folder / "last.safetensors"

    @property
    def exists(self) -> bool:
        return (self.folder / CARD).is_file()

    @cached_property
    def card(self) -> Card:
        path = self.folder / CARD
        if not self.exists:
            raise BusdataError(f"{self.folder} is no run: it holds no {CARD}. Name a folder that busdata train wrote.")
        try:
            fields = unseal(path, KIND)
            return Card(**{name: fields[name] for name in fields.keys() & Card.__dataclass_fields__})
        except DAMAGE as error:
            raise BusdataError(f"{path} is damaged or was edited. Restore it from a backup, or train again.") from error

    def create(self, card: Card, seen: pd.DataFrame, workspace: Workspace) -> None:
        """Make the folder, whole or not at all. `seen` is as for `write_seen`."""
        with publishing(self.folder) as new:
            Run(new).write(card)
            write_seen(new, seen, workspace)

    def write(self, card: Card) -> None:
        write_whole(self.folder / CARD, seal(KIND, vars(card)))

    @property
    def caveats(self) -> tuple[str, ...]:
        note = f"{self.folder} has not finished training, so this is its best checkpoint so far."
        return () if self.card.result else (note,)

    def of_fold(self, fold: int | None) -> "Run":
        return self if fold is None else Run(self.folder / f"fold-{fold}")


def default_folder(
    manifests: Path, model: str, split: str, preset: str, changes: Mapping[str, Any], datasets: Sequence[str]
) -> Path:
    """Name a run's folder under the workspace's runs/. Other settings or datasets get another one."""
    store = Store(manifests)
    changes = {name: value for name, value in changes.items() if name not in OF_THE_MACHINE}
    mark = f"-{value_digest([changes, datasets])[:6]}" if changes or datasets else ""
    return store.root / "runs" / f"{model}-{store.path(SPLIT, split).stem}-{preset}{mark}"


def require_checkpoint(path: Path) -> None:
    if not path.exists():
        raise BusdataError(
            f"{path} is missing. If the run has yet to validate, train it further. "
            "Otherwise restore the file, or train into a new folder."
        )


def find_runs(folder: Path) -> list[Run]:
    """Find the run in `folder`, or the folds of a cross-validation in their order."""
    run = Run(folder.expanduser())
    names = (re.fullmatch("fold-([0-9]+)", path.parent.name) for path in run.folder.glob(f"*/{CARD}"))
    folds = sorted(int(name[1]) for name in names if name)
    return [run] if run.exists or not folds else [run.of_fold(fold) for fold in folds]


def checked_runs(folder: Path) -> list[Run]:
    """Find the runs as `find_runs` does, but refuse a wrong folder, before the slow parts."""
    runs = find_runs(folder)
    if not runs[0].exists:
        raise BusdataError(
            f"{folder} is no run. Name a folder that busdata train wrote; "
            "or, if it holds predicted masks, give it with --predictions, and their --split."
        )
    folds = {run.card.fold for run in runs}
    if len(folds) < len(runs) or (len(runs) > 1 and None in folds) or len({run.card.split for run in runs}) > 1:
        raise BusdataError(f"The runs in {folder} are not the folds of one split. Name one of them.")
    return runs


def require_compatible(folder: Path, card: Card) -> None:
    """Refuse a folder for a run unless it is new, or holds this very run or other folds of it."""
    for run in find_runs(folder):
        cause = _difference(run.card, card) if run.exists else None
        if cause:
            raise BusdataError(f"{run.folder} holds a run with {cause}. Name a new folder with --out.")
    run = Run(folder).of_fold(card.fold)
    if not run.exists:
        require_vacant(run.folder)


def _difference(stored: Card, card: Card) -> str | None:
    """Say how a stored run differs from the one that is to go into its folder, if it does."""
    before, now = _identity(stored), _identity(card)
    for name in now:
        if before.get(name) != now[name]:
            return f"{name} {before.get(name)}, not {now[name]}"
    same_fold = stored.fold == card.fold
    inputs = ("train", "val", "frames") if same_fold else ("split",)
    if (stored.fold is None) != (card.fold is None) or any(stored.inputs.get(at) != card.inputs[at] for at in inputs):
        return "other training or validation samples"
    return "another prior" if same_fold and stored.facts.get("prior") != card.facts.get("prior") else None


def _identity(card: Card) -> dict[str, Any]:
    settings = {name: value for name, value in card.effective.items() if name not in OF_THE_MACHINE}
    return {"model": card.model, "split": card.split, "datasets": card.datasets} | settings


def write_seen(folder: Path, rows: pd.DataFrame, workspace: Workspace) -> None:
    """Record what a run trains and validates on: samples with their `part`, `split_group` and `source`.

    The table is written last, and vouches for each fingerprint.
    """
    frames = sorted(set(rows["pixel_hash"][rows["blank"].isin([False])]))
    hashes: dict[str, str] = {}
    with (
        replacing(folder / FINGERPRINTS) as file,
        pq.ParquetWriter(file, _PRINTS, compression="zstd", use_dictionary=False, write_statistics=False) as writer,
    ):
        for start in range(0, len(frames), AT_ONCE):
            prints = {frame: workspace.cache[fingerprint_key(frame)] for frame in frames[start : start + AT_ONCE]}
            writer.write_table(pa.table([list(prints), list(prints.values())], schema=_PRINTS))
            hashes |= {frame: _hash(packed) for frame, packed in prints.items()}
    rows = rows.assign(fingerprint_hash=rows["pixel_hash"].map(hashes).astype("str"))[list(SEEN.columns)]
    parameters = {"revision": EDITION, "workspace": str(workspace.store.root.resolve())}  # whose key hashed the ids
    write_table(folder / TABLE, Table.of(SEEN, rows, parameters=parameters))


@dataclass(frozen=True)
class Seen:
    """What a model trained and validated on, kept in its run so that any workspace can recognise those frames."""

    folder: Path
    table: Table

    @classmethod
    def read(cls, folder: Path) -> "Seen":
        if not (folder / TABLE).exists():
            raise BusdataError(f"{folder / TABLE} is missing, so what the model has seen is unknown. {SEEN.remedy}")
        return cls(folder, read_table(folder / TABLE, SEEN))

    @property
    def has_known_fingerprints(self) -> bool:
        return self.table.parameters["revision"] in range(1, EDITION + 1)

    def name_of(self, frame: str) -> str:
        """The pixel hash under which a frame is compared. A converted fingerprint must not pass for the frame's own."""
        edition = self.table.parameters["revision"]
        return frame if edition == EDITION else digest(f"{edition}/{frame}".encode())

    def load_into(self, frames: set[str], cache: Cache) -> None:
        """Put the fingerprints of these pixel hashes into the cache, each under its `name_of`, for the search."""
        path, rows = self.folder / FINGERPRINTS, self.table.rows
        otherwise = "evaluate in a workspace that also holds the data that the model trained and validated on"
        if not self.has_known_fingerprints:
            raise BusdataError(f"{path} is from a busdata with other fingerprints. Use that version, or {otherwise}.")
        cached = cache.keys(fingerprint_key(""))
        due = {frame for frame in frames if fingerprint_key(self.name_of(frame)) not in cached}
        hashes = dict(zip(rows["pixel_hash"], rows["fingerprint_hash"], strict=True))
        is_current = self.table.parameters["revision"] == EDITION
        try:
            for frame, packed in _fingerprints(path) if due else ():
                if frame in due and _hash(packed) == hashes[frame]:
                    cache[fingerprint_key(self.name_of(frame))] = packed if is_current else converted(packed).pack()
                    due.remove(frame)
            if due:
                raise ValueError("its content does not match its checksums")
        except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
            raise BusdataError(f"{path} is missing or damaged. Restore it from a backup, or {otherwise}.") from error


def _fingerprints(path: Path) -> Iterator[tuple[str, bytes]]:
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, use_threads=False)
            yield from zip(rows["pixel_hash"].to_pylist(), rows["fingerprint"].to_pylist(), strict=True)


def _hash(packed: bytes) -> str:
    return digest(packed)[:16]
