"""SHA-256 digests of bytes, of values and of a table's rows."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from busdata.arrays import Grey


def digest(*chunks: bytes | memoryview) -> str:
    state = hashlib.sha256()
    for chunk in chunks:
        state.update(chunk)
    return state.hexdigest()


def frame_digest(frame: Grey) -> str:
    """A sample's `pixel_hash`: of its size and its grey pixels."""
    height, width = frame.shape
    return digest(f"{height}x{width}".encode(), np.ascontiguousarray(frame).data)


def value_digest(value: object) -> str:
    """The digest of anything that JSON can hold."""
    return digest(json.dumps(value, sort_keys=True).encode())


def table_digest(table: pa.Table) -> str:
    """The digest of a table's values, which compression, row groups and library versions do not change."""
    columns = {}
    for name in sorted(table.column_names):
        columns[name] = digest(*_canonical(table[name].combine_chunks()))
    return value_digest(columns)


def _canonical(column: pa.Array) -> Iterator[bytes]:
    yield column.is_valid().to_numpy(zero_copy_only=False).tobytes()
    present = column.drop_null()
    if pa.types.is_list(column.type):
        yield from _canonical(pc.list_value_length(present))
        yield from _canonical(present.flatten())
    elif pa.types.is_string(column.type):
        yield from _canonical(pc.binary_length(present))
        yield "".join(present.to_numpy(zero_copy_only=False)).encode()
    else:
        yield np.asarray(present.to_numpy(zero_copy_only=False), "<f8").tobytes()
