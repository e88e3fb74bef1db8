"""Rebuilding a shared split on another copy of its data."""

from dataclasses import replace
from pathlib import Path

from busdata.errors import BusdataError
from busdata.splits.assignment import ERRORS, EXCLUDED, OPEN, Draft
from busdata.splits.previous import Earlier
from busdata.store.schemas import SPLIT
from busdata.store.tables import DamagedTable, Table, read_table


def read_shared(path: Path) -> Table:
    if not path.is_file():
        raise BusdataError(f"There is no file {path}. Give --from a copy of a workspace's splits/NAME.parquet.")
    try:
        return read_table(path, SPLIT)
    except DamagedTable as error:
        raise BusdataError(
            f"{path} is not a split as busdata stores it, or was changed since. Ask for the file splits/NAME.parquet "
            "of its workspace. To check a split in another format, run busdata leaks on it."
        ) from error


def accept_errors(draft: Draft, shared: Earlier) -> Earlier:
    """Reopen the samples with errors that are just as the shared split has them."""
    accepted = shared.unchanged & (draft.cause == ERRORS)
    draft.place[accepted] = OPEN
    ids = set(draft.samples["sample_id"][accepted])
    unusable = tuple(sample for sample in shared.differences.unusable if sample not in ids)
    return replace(shared, differences=replace(shared.differences, unusable=unusable))


def rebuild(draft: Draft, shared: Earlier, partial: bool) -> None:
    """Without `partial`, every image in a part must be here with the same pixels, and usable."""
    if (lacks := replace(shared.differences, reannotated=()).sentences()) and not partial:
        raise BusdataError(
            f"The split cannot be rebuilt here. {' '.join(lacks)} Ingest or restore those files, or add --partial to "
            "rebuild it without them, under another fingerprint."
        )
    draft.exclude(shared.repainted, "with other pixels", "Its pixels differ from those in the shared split.")
    shared.restore(draft)
    draft.exclude(shared.listed & (shared.place == EXCLUDED), "as in the shared split", shared.reason)
    draft.exclude(draft.open, "not in the shared split", "It is not in the shared split.")
    used = draft.samples["dataset"][shared.place != EXCLUDED].unique()
    unused = ~draft.having("dataset", *used)  # their errors are no concern of this split
    draft.count_as(unused & shared.listed, "as in the shared split")
    draft.count_as(unused & ~shared.listed, "not in the shared split")
