"""Write a certified split in another tool's format."""

from collections.abc import Sequence
from pathlib import Path

from busdata.arguments import StrPath
from busdata.errors import BusdataError
from busdata.exports import FORMATS
from busdata.exports.write import Export, write_export
from busdata.splits.stored import SplitSummary, name_of, require_split
from busdata.store.atomic import require_vacant
from busdata.store.folder import Store
from busdata.workspace import Workspace, retry_on_damaged_cache


@retry_on_damaged_cache
def export(
    format: str,
    *,
    split: str | SplitSummary,
    out: StrPath,
    manifests: StrPath = "manifests",
    datasets: Sequence[str] = (),
    slices: bool = False,
    keep_names: bool = False,
) -> Export:
    """Write a split in another tool's format, with a data card.

    Args:
        format: "nnunet", "monai", "coco", "csv", "folders" or "croissant".
        split: Its name. One that leaks or is stale is refused.
        out: A new or empty folder.
        manifests: The workspace.
        datasets: Export only these.
        slices: Write the slices of volumes as 2D images.
        keep_names: Name private files and datasets as they are named here, though that may identify patients.
    """
    split = name_of(split, manifests)
    if format not in FORMATS:
        raise BusdataError(f"There is no format '{format}'. Choose from {', '.join(FORMATS)}.")
    store, target = Store(Path(manifests)), Path(out).expanduser()
    require_split(store, split)
    require_vacant(target)
    chosen = store.choose_datasets(datasets)
    with Workspace.open(manifests) as workspace:
        return write_export(workspace, workspace.certify(split), chosen, format, target, slices, keep_names)
