"""A dataset's frames and masks at one size: decoded once into the workspace's cache, then mapped into memory."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from busdata.arrays import Grey, Mask
from busdata.duplicates.groups import unit_ids
from busdata.errors import BusdataError
from busdata.media.masks import unpack_mask
from busdata.media.pixels import resize
from busdata.parallel import each
from busdata.store.atomic import replacing
from busdata.store.cache import REVISION
from busdata.store.digests import value_digest
from busdata.workspace import Workspace

COLUMNS = ["sample_id", "dataset", "path", "frame_index", "pixel_hash", "mask_hash"]
CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class FrameFile:
    """A file with one record for each frame: its pixels, its mask as bits, and their checksum.

    It is the same for every split and fold.
    """

    path: Path
    size: int
    rows: pd.DataFrame  # in the order of the records

    @classmethod
    def of(cls, workspace: Workspace, samples: pd.DataFrame, size: int) -> Self:
        """Name the file for one dataset's `samples`. It holds the stills and series that have any annotation."""
        annotated = (samples["supervision"] != "none").groupby(unit_ids(samples)).transform("any")
        rows = samples.loc[annotated & samples["pixel_hash"].notna(), COLUMNS].sort_values(["path", "frame_index"])
        hashes = rows[["pixel_hash", "mask_hash"]].fillna("").to_numpy().tolist()
        content_digest = value_digest([REVISION, hashes])[:24]
        dataset_digest = value_digest(samples["dataset"].iloc[0])[:12]
        folder = workspace.store.root.absolute() / "cache" / "frames"
        return cls(folder / f"{dataset_digest}-{size}-{content_digest}.frames", size, rows)

    @property
    def length(self) -> int:
        return len(self.rows) * self._record_bytes

    @property
    def exists(self) -> bool:
        return self.path.exists() and self.path.stat().st_size == self.length

    def write(self, workspace: Workspace, dataset: str) -> None:
        """Decode the frames into the file. It replaces the one from before the dataset changed."""
        rows_by_file: list[list[Any]] = []
        for _, rows in groupby(self.rows.itertuples(), lambda row: row.path):
            rows_by_file.append(list(rows))
        packed_masks = workspace.masks(self.rows)

        def records_of_file(number: int) -> list[bytes]:
            rows = rows_by_file[number]
            records = []
            for frame, row in zip(workspace.frames(rows), rows, strict=False):
                mask = unpack_mask(packed_masks[row.mask_hash]) if pd.notna(row.mask_hash) else None
                records.append(self._record(frame, mask))
            return records

        dataset_and_size = self.path.name.rpartition("-")[0]
        for earlier in self.path.parent.glob(f"*{dataset_and_size}-*"):
            earlier.unlink()
        all_stills = len(rows_by_file) == len(self.rows)
        numbers = range(len(rows_by_file))
        batch = 8 if all_stills else 1
        with replacing(self.path) as file:
            for records in each(records_of_file, numbers, f"Decoding {dataset}", batch=batch, pure=True):
                file.writelines(records)

    def read(self, position: int) -> tuple[Grey, NDArray[np.uint8]]:
        """Read a frame, and the bits that `mask` unpacks. A damaged file is deleted."""
        record = self._records[position]
        content = record[:-CHECKSUM_BYTES]
        checksum = record[-CHECKSUM_BYTES:]
        if crc32(content.data).to_bytes(CHECKSUM_BYTES) != checksum.tobytes():
            self.path.unlink(missing_ok=True)
            raise BusdataError(
                f"The cached frames in {self.path} were damaged, and are deleted. Run the command again."
            )
        pixels = self.size**2
        return content[:pixels].reshape(self.size, self.size), content[pixels:]

    def mask(self, bits: NDArray[np.uint8]) -> Mask:
        return np.unpackbits(bits, count=self.size**2).reshape(self.size, self.size)

    def open(self) -> None:
        """Map it now, so that it lasts even if the cache is deleted."""
        _ = self._records

    def __getstate__(self) -> dict[str, Any]:
        """Pickle it without the mapping: a loader's worker maps the file for itself."""
        return {name: value for name, value in vars(self).items() if name != "_records"}

    @cached_property
    def _records(self) -> NDArray[np.uint8]:
        return np.asarray(np.memmap(self.path, np.uint8, "r", shape=(len(self.rows), self._record_bytes)))

    @property
    def _record_bytes(self) -> int:
        pixels = self.size**2
        return pixels + math.ceil(pixels / 8) + CHECKSUM_BYTES

    def _record(self, frame: Grey, mask: Mask | None) -> bytes:
        square = self.size, self.size
        inside = np.zeros(square, bool) if mask is None else resize(mask * np.uint8(255), square) > 127
        content = resize(frame, square).tobytes() + np.packbits(inside).tobytes()
        return content + crc32(content).to_bytes(CHECKSUM_BYTES)


def frame_files(workspace: Workspace, rows: pd.DataFrame, size: int) -> dict[str, FrameFile]:
    """The file of each dataset among `rows`, whether or not it is written yet."""
    samples = workspace.samples()
    files = {}
    for name in set(rows["dataset"]):
        files[name] = FrameFile.of(workspace, samples[samples["dataset"] == name], size)
    return files


def decode(files: Mapping[str, FrameFile], workspace: Workspace) -> None:
    """Write the files that are missing, and open them all."""
    for name, file in sorted(files.items()):
        if not file.exists:
            file.write(workspace, name)
        file.open()
