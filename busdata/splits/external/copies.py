"""Files that are no samples, but have the very pixels of some: renamed copies, links and exports."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from busdata.ingestion.files import Job, scan_files
from busdata.ingestion.scan import scan_image
from busdata.names import stem
from busdata.sources.tree import Tree
from busdata.splits.external.index import SampleIds
from busdata.store.cache import Cache


def find_originals(paths: Collection[Path], samples: pd.DataFrame, cache: Cache) -> dict[Path, SampleIds]:
    """The samples that each file copies, if all its frames are copies. Blank frames are passed over."""
    if not paths:
        return {}
    twins = defaultdict(list)
    for sample, path, pixels in samples[["sample_id", "path", "pixel_hash"]].dropna().to_numpy().tolist():
        twins[pixels].append((sample, stem(path)))
    originals, taken = {}, set[str]()
    for path, frames in _frames([path for path in paths if not _is_stream(path)], cache).items():
        if all(pixels in twins for pixels in frames):
            ids = []
            for pixels in frames:  # of identical samples, the one with its name, or else one that has no copy yet
                ids.append(min(twins[pixels], key=lambda twin: (twin[1] != stem(path.name), twin[0] in taken))[0])
                taken.add(ids[-1])
            originals[path] = tuple(ids)
    return originals


def _is_stream(path: Path) -> bool:
    """Reading a pipe or a device may never end."""
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113  # pathlib raises on a closed folder


def _frames(paths: Collection[Path], cache: Cache) -> dict[Path, list[str]]:
    """The pixel hashes of each readable file."""
    frames = {}
    for anchor in sorted({path.anchor for path in paths}):
        names = sorted(path.relative_to(anchor).as_posix() for path in paths if path.anchor == anchor)
        tree = Tree(Path(anchor), tuple(names))
        scans = scan_files(tree, [Job(scan_image, name, (None,)) for name in names], cache, "Reading the split's files")
        for name in names:
            if not (scan := scans[Job(scan_image, name, (None,))]).fault:
                frames[tree.path(name)] = [frame["pixel_hash"] for frame in scan.facts["frames"] if not frame["blank"]]
    return frames
