"""Files that are no samples, but have the very pixels of some: renamed copies, links and exports."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from busdata.ingestion.scan import scan_image
from busdata.names import stem
from busdata.sources.tree import Tree
from busdata.splits.external.contents import scan_paths
from busdata.splits.external.index import SampleIds
from busdata.store.cache import Cache


def find_originals(
    paths: Collection[Path], folders: Sequence[Tree], samples: pd.DataFrame, cache: Cache
) -> dict[Path, SampleIds]:
    """The samples that each file copies, if all its frames are copies. Blank frames are passed over."""
    if not paths:
        return {}
    twins = defaultdict(list)
    for sample, path, pixels in samples[["sample_id", "path", "pixel_hash"]].dropna().to_numpy().tolist():
        twins[pixels].append((sample, stem(path)))
    originals, taken = {}, set[str]()
    for path, facts in scan_paths(paths, folders, cache, scan_image, None):
        frames = [frame["pixel_hash"] for frame in facts["frames"] if not frame["blank"]]
        if all(pixels in twins for pixels in frames):
            ids = []
            for pixels in frames:  # of identical samples, the one with its name, or else one that has no copy yet
                ids.append(min(twins[pixels], key=lambda twin: (twin[1] != stem(path.name), twin[0] in taken))[0])
                taken.add(ids[-1])
            originals[path] = tuple(ids)
    return originals
