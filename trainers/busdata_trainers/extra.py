"""The libraries behind the `train` extra are imported late, so that their absence has a message."""

from collections.abc import Iterator
from contextlib import contextmanager

from busdata.errors import BusdataError

PACKAGES = ("matplotlib", "monai", "psutil", "pydantic", "safetensors", "tensorboard", "torch", "transformers")


class MissingExtra(BusdataError):
    """The `train` extra is not installed."""


@contextmanager
def train_extra() -> Iterator[None]:
    """Turn a failed import of one of the extra's packages into a message that says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in PACKAGES:
            raise
        raise MissingExtra(
            f"This needs {package}, which is not installed. Run pip install 'busdata[train]'."
        ) from error
