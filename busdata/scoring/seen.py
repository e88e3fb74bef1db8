"""What a model trained and validated on, kept in its run so that any workspace can recognise those frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from busdata.duplicates.fingerprint import EDITION
from busdata.errors import BusdataError
from busdata.store.atomic import replacing
from busdata.store.cache import Cache, fingerprint_key
from busdata.store.digests import digest
from busdata.store.schemas import INTEGER, SAMPLES, TEXT, Schema
from busdata.store.tables import Table, read_table, write_table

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


def write_seen(folder: Path, rows: pd.DataFrame, cache: Cache) -> None:
    """`rows` are samples with their `part` (train or val), `split_group` and `source`.

    The table is written last, and vouches for each fingerprint.
    """
    frames = sorted(set(rows["pixel_hash"][rows["blank"].isin([False])]))
    hashes: dict[str, str] = {}
    with (
        replacing(folder / FINGERPRINTS) as file,
        pq.ParquetWriter(file, _PRINTS, compression="zstd", use_dictionary=False, write_statistics=False) as writer,
    ):
        for start in range(0, len(frames), AT_ONCE):
            prints = {frame: cache[fingerprint_key(frame)] for frame in frames[start : start + AT_ONCE]}
            writer.write_table(pa.table([list(prints), list(prints.values())], schema=_PRINTS))
            hashes |= {frame: _hash(packed) for frame, packed in prints.items()}
    rows = rows.assign(fingerprint_hash=rows["pixel_hash"].map(hashes).astype("str"))[list(SEEN.columns)]
    write_table(folder / TABLE, Table.of(SEEN, rows, parameters={"revision": EDITION}))


@dataclass(frozen=True)
class Seen:
    folder: Path
    table: Table

    @classmethod
    def read(cls, folder: Path) -> "Seen":
        if not (folder / TABLE).exists():
            raise BusdataError(f"{folder / TABLE} is missing, so what the model has seen is unknown. {SEEN.remedy}")
        return cls(folder, read_table(folder / TABLE, SEEN))

    def lend(self, frames: set[str], cache: Cache) -> None:
        """Put the fingerprints of these pixel hashes into the cache, where the audit's search looks for them."""
        path, rows = self.folder / FINGERPRINTS, self.table.rows
        otherwise = "evaluate in a workspace that also holds the data that the model trained and validated on"
        if self.table.parameters["revision"] != EDITION:
            raise BusdataError(f"{path} is from a busdata with other fingerprints. Use that version, or {otherwise}.")
        cached = cache.keys(fingerprint_key(""))
        due = {frame for frame in frames if fingerprint_key(frame) not in cached}
        hashes = dict(zip(rows["pixel_hash"], rows["fingerprint_hash"], strict=True))
        try:
            for frame, packed in _fingerprints(path) if due else ():
                if frame in due and _hash(packed) == hashes[frame]:
                    cache[fingerprint_key(frame)] = packed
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
