"""Masks for new images, videos and volumes, from a run folder alone."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from busdata_trainers.extra import train_extra

from busdata.arguments import Paths, StrPath, as_paths
from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.media.stack import parse_axes
from busdata.parallel import tracked
from busdata.predicting.masks import MaskRow, MaskWriter, decode, prefetch, segment
from busdata.predicting.scans import Input, Scan, merge_single_files, plan
from busdata.scoring.predictions import SHEET
from busdata.scoring.run import find_runs
from busdata.sources.tree import Tree
from busdata.spreadsheet import as_csv
from busdata.store.atomic import publishing, require_vacant


@dataclass(frozen=True)
class Prediction:
    folder: Path
    runs: tuple[Path, ...]  # several are the folds that voted
    files: int  # that have masks
    frames: int
    stills: int  # frames that were segmented without neighbours, as no video, volume or series holds them
    with_lesion: int  # frames
    annotations: int  # files that were taken for the images' own masks, and passed over
    overlays: tuple[str, ...]  # the NRRD files that lie on DICOM and TIFF volumes
    findings: tuple[Finding, ...]  # the files that have no mask, and why
    notes: tuple[str, ...]
    masks: pd.DataFrame  # the rows of predictions.csv

    @property
    def complete(self) -> bool:
        return not any(finding.check == "unreadable" for finding in self.findings)


def predict(
    run: StrPath,
    paths: Paths,
    *,
    out: StrPath,
    manifests: StrPath = "manifests",
    source: str | None = None,
    axes: str | None = None,
    organ: str | None = None,
    device: str = "auto",
    micro_batch: int | None = None,
) -> Prediction:
    """Write a mask for each frame under `paths`, at its own size and geometry.

    Args:
        run: The folder of a run, or of a cross-validation, whose folds then vote.
        paths: Images, videos, volumes, folders or .zip files.
        out: A new folder for the masks.
        manifests: It is neither read nor written.
        source: The id of the layout, if it is not recognised.
        axes: A volume's axes, fastest first; by default as in training.
        organ: What the images show, for a model that is told; by default a published dataset's.
        device: "cuda" or "cpu"; by default CUDA where there is one.
        micro_batch: Samples in one forward pass; fewer need less memory.
    """
    runs, folder = find_runs(Path(run)), Path(os.path.realpath(Path(out).expanduser()))
    cards = [one.card for one in runs]  # refuses a wrong folder before the slow parts
    parse_axes(axes)
    require_vacant(folder)
    inputs = [Input.read(tree, source, axes, cards[0].axes) for tree in _trees(paths, folder)]
    scans = plan(inputs)
    total = sum(scan.frames or 0 for scan in scans) if all(scan.frames for scan in scans) else None
    with train_extra():
        from busdata_trainers.engine.hardware import open_hardware
        from busdata_trainers.segmenter import Segmenter

        with open_hardware(device) as hardware:
            voters = [Segmenter.load(one, hardware, micro_batch) for one in runs]
            with publishing(folder) as root, closing(prefetch(decode(scans), voters[0].batch)) as frames:
                written = MaskWriter(root)
                written.write(segment(tracked(frames, "Segmenting", total), voters, organ))
                masks = _table(written.rows, scans)
                (root / SHEET).write_bytes(as_csv(masks))
    return Prediction(
        folder,
        tuple(one.folder for one in runs),
        files=masks["path"].nunique(),
        frames=len(masks),
        stills=int(masks["frame"].isna().sum()),
        with_lesion=int((masks["lesion_pixels"] > 0).sum()),
        annotations=sum(len({mask for record in one.records for mask in record.masks}) for one in inputs),
        overlays=tuple(written.overlays),
        findings=(
            *_faults(scans),
            *(replace(found, dataset=one.tree.name) for one in inputs for found in one.left_out),
        ),
        notes=tuple(note for one in runs for note in one.caveats),
        masks=masks,
    )


def _trees(paths: Paths, out: Path) -> list[Tree]:
    trees = [Tree.scan(Path(path)) for path in as_paths(paths)]
    if not trees:
        raise BusdataError("There is nothing to segment. Give the path of an image, a video, a volume or a folder.")
    for tree in trees:
        if out.is_relative_to(tree.root):
            raise BusdataError(
                f"{out} lies inside {tree.root}, where predictions would pass for its images or its true masks. "
                "Name a folder outside it."
            )
    return merge_single_files(trees)


def _table(rows: Sequence[MaskRow], scans: Sequence[Scan]) -> pd.DataFrame:
    if not rows:
        causes = [finding.message for finding in _faults(scans)] or ["Give the folder that holds the images."]
        raise BusdataError(f"No image could be read. {causes[0]}")
    return pd.DataFrame(rows).astype({"frame": "Int64"})


def _faults(scans: Sequence[Scan]) -> list[Finding]:
    return [finding for scan in scans for finding in scan.faults.values()]
