"""Parquet tables that say what they are, what they were made from, and whether they are intact."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from busdata.errors import BusdataError
from busdata.store.atomic import replacing
from busdata.store.digests import table_digest, value_digest
from busdata.store.schemas import FLAG, FORMAT_VERSION, INTEGER, TEXT, Schema
from busdata.store.sealed import require_readable

KEY = b"busdata"
NULLABLE = {INTEGER: pd.Int64Dtype(), FLAG: pd.BooleanDtype()}


class DamagedTable(BusdataError):
    """A stored table that is not as it was written."""


@dataclass(frozen=True)
class Table:
    """Rows in their canonical order, with the digests of the tables and the parameters from which they came."""

    kind: str
    arrow: pa.Table
    inputs: Mapping[str, str]
    parameters: Mapping[str, Any]
    version: int = FORMAT_VERSION  # a stored table keeps its own, which its checksum covers

    @classmethod
    def of(
        cls,
        schema: Schema,
        rows: pd.DataFrame | Sequence[Mapping[str, Any]],
        inputs: Mapping[str, str] | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> "Table":
        names = set(rows.columns) if isinstance(rows, pd.DataFrame) else set().union(*rows)
        others = sorted(names - set(schema.columns))
        fields = pa.schema(schema.columns | dict.fromkeys(others, TEXT))
        if isinstance(rows, pd.DataFrame):
            arrow = pa.Table.from_pandas(rows, fields, preserve_index=False).replace_schema_metadata()
        else:
            arrow = pa.Table.from_pylist(rows, fields)
        ordered = arrow.sort_by([(name, "ascending") for name in schema.order])
        return cls(schema.kind, ordered, inputs or {}, parameters or {})

    @cached_property
    def rows(self) -> pd.DataFrame:
        return to_frame(self.arrow)

    @cached_property
    def digest(self) -> str:
        return table_digest(self.arrow)

    @property
    def header(self) -> dict[str, Any]:
        header = {"kind": self.kind, "format_version": self.version, "digest": self.digest}
        header |= {"inputs": dict(self.inputs), "parameters": dict(self.parameters)}
        return header | {"checksum": value_digest(header)}


def to_frame(arrow: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = arrow.to_pandas(types_mapper=NULLABLE.get)
    return frame


def tally(column: "pd.Series[str]") -> dict[str, int]:
    """How often each value occurs, in the order of the values."""
    return {str(value): int(count) for value, count in column.value_counts().sort_index().items()}


def write_table(path: Path, table: Table) -> None:
    arrow = table.arrow.replace_schema_metadata({KEY: json.dumps(table.header)})
    with replacing(path) as file:
        pq.write_table(arrow, file, compression="zstd", write_page_checksum=True)


def read_table(path: Path, schema: Schema) -> Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            header = json.loads(file.schema_arrow.metadata[KEY])
            require_readable(path, header["format_version"])
            arrow = file.read(use_threads=False).replace_schema_metadata()
        arrow.validate(full=True)
        table = Table(schema.kind, arrow, header["inputs"], header["parameters"], header["format_version"])
        if table.header != header:
            raise ValueError("its content does not match its digest")
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        cause = "it lacks busdata's header" if isinstance(error, KeyError | TypeError) else str(error).split("\n")[0]
        raise DamagedTable(f"{path} is damaged or was edited ({cause.rstrip('. ')}). {schema.remedy}") from error
    return table
