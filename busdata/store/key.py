"""The secret with which private ids are hashed. Any bytes would pass for one, so its file carries a checksum."""

import secrets
from hashlib import sha256
from pathlib import Path

from busdata.errors import BusdataError
from busdata.store.atomic import replacing

SECRET_BYTES, CHECKSUM_BYTES = 32, 8
FROM_PATTERN = "-path"  # ends the id of a series that a pattern gave
HASHED = rf":[0-9a-f]{{16}}(?:{FROM_PATTERN})?$"  # a private id, as it is stored
_START_ANEW = "run busdata ingest PATH --new-key on any of the datasets. Your patients then get new ids."


class DamagedKey(BusdataError):
    """A key that is lost, or not as it was written."""


def make_key(path: Path) -> None:
    with replacing(path) as file:
        Path(file.name).chmod(0o600)
        file.write(_sealed(secrets.token_bytes(SECRET_BYTES)))


def read_key(path: Path) -> bytes:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise DamagedKey(
            f"{path} is missing, and the stored ids were hashed with it. Restore it from a backup, or {_START_ANEW}"
        ) from None
    except OSError as error:
        raise DamagedKey(f"Cannot read {path}: {error.strerror}. Ask its owner to let you read it.") from error
    if content != _sealed(content[:SECRET_BYTES]):
        raise DamagedKey(f"{path} is damaged or was edited. Restore it from a backup; or delete it and {_START_ANEW}")
    return content[:SECRET_BYTES]


def _sealed(secret: bytes) -> bytes:
    return secret + sha256(secret).digest()[:CHECKSUM_BYTES]
