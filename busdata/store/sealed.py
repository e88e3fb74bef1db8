"""JSON files that say what they are, and whether they are intact."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from busdata.errors import BusdataError
from busdata.store.digests import value_digest
from busdata.store.schemas import FORMAT_VERSION

DAMAGE = (OSError, ValueError, KeyError, TypeError)  # what reading a damaged file, or using its fields, can raise


def seal(kind: str, fields: Mapping[str, Any]) -> bytes:
    """The fields as JSON, with their kind, format version and checksum. They may hold dataclasses."""
    plain = json.loads(json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **fields}, default=asdict))
    return json.dumps(plain | {"checksum": value_digest(plain)}, indent=2).encode() + b"\n"


def unseal(path: Path, kind: str) -> dict[str, Any]:
    """Read a sealed file's fields. The caller turns `DAMAGE` into a message with its own remedy."""
    fields = dict(json.loads(path.read_bytes()))
    require_readable(path, fields["format_version"])
    if fields.pop("checksum") != value_digest(fields) or fields["kind"] != kind:
        raise ValueError("its content does not match its checksum")
    return fields


def require_readable(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise BusdataError(
            f"{path} has format version {version}, and this busdata reads up to {FORMAT_VERSION}. "
            "Upgrade busdata; if no newer one wrote it, the file is damaged."
        )
