"""The secret with which hospital ids are hashed. Any bytes would pass for one, so its file carries a checksum."""

import secrets
from hashlib import sha256
from pathlib import Path

from busdata.errors import BusdataError
from busdata.store.atomic import replacing

SECRET_BYTES, CHECKSUM_BYTES = 32, 8


class DamagedKey(BusdataError):
    """A key that is not as it was written."""


def make_key(path: Path) -> None:
    with replacing(path) as file:
        Path(file.name).chmod(0o600)
        file.write(_sealed(secrets.token_bytes(SECRET_BYTES)))


def read_key(path: Path) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DamagedKey(f"Cannot read {path}: {error.strerror}. Ask its owner to let you read it.") from error
    if content != _sealed(content[:SECRET_BYTES]):
        raise DamagedKey(
            f"{path} is damaged or was edited. Restore it from a backup; or delete it, which gives hospital patients "
            "new ids and makes their splits stale."
        )
    return content[:SECRET_BYTES]


def _sealed(secret: bytes) -> bytes:
    return secret + sha256(secret).digest()[:CHECKSUM_BYTES]
