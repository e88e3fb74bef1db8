"""An evaluation, and the folder that holds it: a row for each sample, a summary and pictures."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from busdata.errors import BusdataError
from busdata.scoring.metrics import COUNTS, UNSEEN, VALIDATION, Figure, Scores
from busdata.scoring.pictures import NAMES
from busdata.store import MARKER
from busdata.store.atomic import unwritable, write_whole
from busdata.store.schemas import INTEGER, REAL, TEXT, Schema
from busdata.store.sealed import DAMAGE, seal, unseal
from busdata.store.tables import Table, read_table, write_table

KIND, SUMMARY, TABLE = "evaluation", "summary.json", "samples.parquet"
CHOSEN = {  # what is known of a sample before it is scored
    **dict.fromkeys(("sample_id", "dataset", "label", "series", "pixel_hash", "mask_hash"), TEXT),
    **dict.fromkeys(("fold", "split_group"), INTEGER),
    **dict.fromkeys(("seen", "route", "partner"), TEXT),
    **dict.fromkeys(("spacing_row_mm", "spacing_col_mm"), REAL),
}
SCORED = Schema(
    "scored",
    ("sample_id", "fold"),
    CHOSEN
    | dict.fromkeys((*COUNTS, "lesions", "lesions_found"), INTEGER)
    | dict.fromkeys(("dice", "iou", "hd95_mm", "hd95_px"), REAL),
    "Run busdata evaluate again.",
)


@dataclass(frozen=True)
class Predictor:
    """What was scored."""

    name: str
    path: str
    settings: dict[str, Any]  # of a run, with its model, preset, split and datasets
    parameters: int | None


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    subject: Predictor
    split: str | None
    part: str
    headline: Scores | None  # of the unseen samples, or of a val part's that did not leak; None if there are none
    scores: tuple[Scores, ...]
    routes: dict[str, dict[str, int]]  # the samples seen in `training` and in `validation`, by route
    left_out: dict[str, int]  # samples, by cause
    notes: tuple[str, ...]
    inputs: dict[str, str]  # digests of the `samples` and of the `model`, which tell that it is stale
    rows: pd.DataFrame

    def write(self, pictures: Mapping[str, bytes]) -> None:
        """Write the folder, under the workspace's lock. The summary comes last, and vouches for the table."""
        table = Table.of(SCORED, self.rows)
        write_table(self.folder / TABLE, table)
        try:
            (self.folder / MARKER).touch()  # its pictures are then never taken for scans or predictions
            for name in set(NAMES) - set(pictures):
                (self.folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise unwritable(self.folder, error) from error
        fields = {name: value for name, value in vars(self).items() if name not in ("folder", "rows")}
        summary = seal(KIND, {"table": table.digest} | fields)
        for name, content in {**pictures, SUMMARY: summary}.items():
            write_whole(self.folder / name, content)

    @classmethod
    def read(cls, folder: Path) -> "Evaluation":
        path = folder / SUMMARY
        try:
            fields, table = unseal(path, KIND), read_table(folder / TABLE, SCORED)
            if fields["table"] != table.digest:
                raise ValueError("it is of another table")
            return cls(
                folder,
                Predictor(**fields["subject"]),
                headline=fields["headline"] and _scores(fields["headline"]),
                scores=tuple(map(_scores, fields["scores"])),
                notes=tuple(fields["notes"]),
                rows=table.rows,
                **{name: fields[name] for name in ("split", "part", "routes", "left_out", "inputs")},
            )
        except DAMAGE as error:
            raise BusdataError(f"{path} is damaged, edited or unfinished. {SCORED.remedy}") from error


def clean_exposure(part: str, rows: pd.DataFrame) -> str:
    """Name the exposure of the headline.

    A model's own val part picked its checkpoint, so the best that its samples can be is seen in validation.
    """
    return VALIDATION if part == "val" and not (rows["seen"] == UNSEEN).any() else UNSEEN


def is_writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    return nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)


def require_writable(folder: Path) -> None:
    """Refuse, before the slow part, a folder that cannot be written or that holds something else."""
    if not is_writable(folder):
        raise BusdataError(f"Cannot write {folder}: its place is read-only or no folder. Name another with --out.")
    if any(folder.glob("[!.]*")) and not _is_ours(folder):
        raise BusdataError(f"{folder} holds files that are no evaluation. Name a new folder with --out.")


def _is_ours(folder: Path) -> bool:
    """Whether a folder holds an evaluation. Either file tells, as the other may be damaged or not yet written."""
    with suppress(*DAMAGE):
        if json.loads((folder / SUMMARY).read_bytes())["kind"] == KIND and (folder / MARKER).exists():
            return True
    with suppress(BusdataError):
        return bool(read_table(folder / TABLE, SCORED))
    return False


def _scores(fields: dict[str, Any]) -> Scores:
    return replace(Scores(**fields), metrics={name: Figure(**one) for name, one in fields["metrics"].items()})
