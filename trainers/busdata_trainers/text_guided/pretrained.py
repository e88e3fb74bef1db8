"""Find pretrained weights by their Hugging Face name or in a folder, and record which they were."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from logging import ERROR
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from busdata.errors import BusdataError
from busdata_trainers.learner import Facts
from busdata_trainers.text_guided.settings import UNTRAINED

RANDOM: Facts = {"source": UNTRAINED, "revision": None, "sha256": None, "licence": None}
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
LICENCES = {  # of the presets' models; any other's is read from its card
    "facebook/dinov2-small": "apache-2.0",
    "sentence-transformers/all-MiniLM-L6-v2": "apache-2.0",
    "openai/clip-vit-base-patch16": "MIT, as github.com/openai/CLIP",
}


@contextmanager
def loading(setting: str, name: str) -> Iterator[None]:
    """Keep transformers quiet, and turn its failures into one message."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(ERROR)  # its report of unused and missing tensors; we check those ourselves
    try:
        yield
    except (ImportError, OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise BusdataError(
            f"Cannot load the {setting} '{name}': {cause}. Check the name and the connection, or download the model "
            f"elsewhere with `hf download NAME --local-dir FOLDER` and pass --set {setting}=FOLDER."
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def located(name: str) -> str:
    """The name as transformers takes it. A missing folder is refused, as transformers would look on the hub for it."""
    if not name.startswith(("~", ".")) and not Path(name).is_absolute():
        return name
    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError("there is no such folder")
    return str(folder)


def read_config(name: str) -> Any:
    from transformers import AutoConfig

    return AutoConfig.from_pretrained(located(name), trust_remote_code=False)


def find_file(name: str, file: str, revision: str | None = None) -> Path | None:
    from transformers.utils.hub import cached_file

    found = cached_file(located(name), file, revision=revision, _raise_exceptions_for_missing_entries=False)
    return Path(found) if found else None


def weights_file(name: str, revision: str | None = None) -> Path:
    for file in WEIGHT_FILES:
        path = find_file(name, file, revision)
        if path:
            return path
    raise FileNotFoundError(f"it has no {' or '.join(WEIGHT_FILES)}")


def origin(name: str) -> Facts:
    """What a run records of a model: its name, revision, digest and licence."""
    path = weights_file(name)
    revision = None if Path(located(name)).is_dir() else path.parent.name
    return {"source": name, "revision": revision, "sha256": sha256(path), "licence": _licence(name)}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a file's tensors in float32. Nothing else in it is unpickled."""
    try:
        tensors = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        return {name: tensor.float() for name, tensor in tensors.items()}
    except Exception as error:  # a damaged pickle can raise almost anything
        raise BusdataError(f"{path} is damaged, or holds more than named tensors. Download it again.") from error


def _licence(name: str) -> str:
    if name in LICENCES:
        return LICENCES[name]
    try:
        card = find_file(name, "README.md")
    except OSError:  # a mirror may serve weights alone
        card = None
    text = card.read_text("utf-8", "replace") if card else ""
    stated = re.search(r"^license: *(\S.*)", text, re.MULTILINE)
    return stated[1].strip() if stated else "not stated in a model card"
