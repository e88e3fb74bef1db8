"""A dataset's frames and masks at one size: decoded once into the workspace's cache, then mapped into memory."""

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
CHECKSUM = 4  # bytes


@dataclass(frozen=True)
class FrameFile:
    """Records of a frame, its mask as bits, and their checksum. It is the same for every split and fold."""

    path: Path
    size: int
    rows: pd.DataFrame  # in the order of the records

    @classmethod
    def of(cls, workspace: Workspace, samples: pd.DataFrame, size: int) -> Self:
        """For the stills and series with any annotation among `samples`, which are one dataset's."""
        annotated = (samples["supervision"] != "none").groupby(unit_ids(samples)).transform("any")
        rows = samples.loc[annotated & samples["pixel_hash"].notna(), COLUMNS].sort_values(["path", "frame_index"])
        content = value_digest([REVISION, rows[["pixel_hash", "mask_hash"]].fillna("").to_numpy().tolist()])
        name = f"{value_digest(samples['dataset'].iloc[0])[:12]}-{size}-{content[:24]}.frames"
        return cls(workspace.store.root.absolute() / "cache" / "frames" / name, size, rows)

    @property
    def length(self) -> int:
        return len(self.rows) * self._record_bytes

    @property
    def exists(self) -> bool:
        return self.path.exists() and self.path.stat().st_size == self.length

    def write(self, workspace: Workspace, dataset: str) -> None:
        """In place of the file from before the dataset changed."""
        files: list[list[Any]] = [list(rows) for _, rows in groupby(self.rows.itertuples(), lambda row: row.path)]
        packed = workspace.masks(self.rows)

        def records(number: int) -> list[bytes]:
            rows = files[number]
            frames = workspace.frames(rows)
            masks = (unpack_mask(packed[row.mask_hash]) if pd.notna(row.mask_hash) else None for row in rows)
            return list(map(self._record, frames, masks))

        for earlier in self.path.parent.glob(f"*{self.path.name.rpartition('-')[0]}-*"):
            earlier.unlink()
        batch = 8 if len(files) == len(self.rows) else 1
        with replacing(self.path) as file:
            for decoded in each(records, range(len(files)), f"Decoding {dataset}", batch=batch, pure=True):
                file.writelines(decoded)

    def read(self, position: int) -> tuple[Grey, NDArray[np.uint8]]:
        """A frame, and the bits that `mask` unpacks."""
        record = self._records[position]
        if crc32(record[:-CHECKSUM].data).to_bytes(CHECKSUM) != record[-CHECKSUM:].tobytes():
            self.path.unlink(missing_ok=True)
            raise BusdataError(
                f"The cached frames in {self.path} were damaged, and are deleted. Run the command again."
            )
        return record[: self.size**2].reshape(self.size, self.size), record[self.size**2 : -CHECKSUM]

    def mask(self, bits: NDArray[np.uint8]) -> Mask:
        return np.unpackbits(bits, count=self.size**2).reshape(self.size, self.size)

    def open(self) -> None:
        """Map it now, so that it lasts even if the cache is deleted."""
        _ = self._records

    def __getstate__(self) -> dict[str, Any]:
        """A loader's worker maps the file for itself."""
        return {name: value for name, value in vars(self).items() if name != "_records"}

    @cached_property
    def _records(self) -> NDArray[np.uint8]:
        return np.asarray(np.memmap(self.path, np.uint8, "r", shape=(len(self.rows), self._record_bytes)))

    @property
    def _record_bytes(self) -> int:
        return self.size**2 + -(-(self.size**2) // 8) + CHECKSUM

    def _record(self, frame: Grey, mask: Mask | None) -> bytes:
        square = self.size, self.size
        inside = np.zeros(square, bool) if mask is None else resize(mask * np.uint8(255), square) > 127
        content = resize(frame, square).tobytes() + np.packbits(inside).tobytes()
        return content + crc32(content).to_bytes(CHECKSUM)


def frame_files(workspace: Workspace, rows: pd.DataFrame, size: int) -> dict[str, FrameFile]:
    """By dataset, for those among `rows`."""
    samples = workspace.samples()
    return {name: FrameFile.of(workspace, samples[samples["dataset"] == name], size) for name in set(rows["dataset"])}


def decode(files: Mapping[str, FrameFile], workspace: Workspace) -> None:
    """Write those that are missing, and open them all."""
    for name, file in sorted(files.items()):
        if not file.exists:
            file.write(workspace, name)
        file.open()
