"""A prior's three files. The JSON is published last, and holds the digests of the heatmap and the picture."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from busdata.arrays import Floats
from busdata.errors import BusdataError
from busdata.priors.prior import Prior
from busdata.splits.split import Split, fold_title, rows_digest
from busdata.store.atomic import remove, replacing
from busdata.store.digests import digest
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.store.sealed import DAMAGE, seal, unseal
from busdata.store.tables import DamagedTable

KIND = "prior"
SUFFIXES = {"heatmap": ".npy", "picture": ".png"}


class DamagedPrior(BusdataError):
    """A stored prior that is not as it was written."""


@dataclass(frozen=True)
class PriorPicture:
    """A prior as the report shows it."""

    name: str
    png: bytes
    caption: str


@dataclass(frozen=True)
class StoredPrior:
    """The place of the prior of a split, or of one of its folds."""

    store: Store
    split: str
    fold: int | None = None

    @property
    def name(self) -> str:
        return fold_title(self.split, self.fold)

    @property
    def path(self) -> Path:
        """The JSON file."""
        stem = self.store.path(SPLIT, self.split).stem
        return self.store.root / "priors" / (f"{stem}.json" if self.fold is None else f"{stem}/{self.fold}.json")

    def path_of(self, file: str) -> Path:
        """Give the path of the `heatmap` or the `picture`."""
        return self.path.with_suffix(SUFFIXES[file])

    def write(self, prior: Prior, heatmap: Floats, picture: bytes) -> None:
        """Store the three files. None takes its place until all are written, so a full disk leaves the last prior."""
        array = io.BytesIO()
        np.save(array, heatmap.astype("<f8"), allow_pickle=False)
        files = {"heatmap": array.getvalue(), "picture": picture}
        digests = {file: digest(content) for file, content in files.items()}
        contents = {self.path: seal(KIND, vars(prior) | {"files": digests})}
        for file, content in files.items():
            contents[self.path_of(file)] = content
        with ExitStack() as stack:
            for path, content in contents.items():
                partial = stack.enter_context(replacing(path))
                partial.write(content)
                partial.flush()

    def read(self) -> Prior:
        """Read the prior, once all three files are found intact."""
        with self._checking(self.path):
            fields = unseal(self.path, KIND)
            prior = Prior.from_json(fields)
            digests = {file: fields["files"][file] for file in SUFFIXES}
            if (prior.split, prior.fold) != (self.split, self.fold):
                raise ValueError(f"it is the prior of {fold_title(prior.split, prior.fold)}")
        for file, expected in digests.items():
            with self._checking(self.path_of(file)):
                if digest(self.path_of(file).read_bytes()) != expected:
                    raise ValueError("its content does not match its digest")
        return prior

    def read_for(self, training: pd.DataFrame) -> Prior:
        """Read the prior for a trainer. It is refused if it was counted on other rows than the `training` ones."""
        if not self.path.exists():
            raise BusdataError(f"There is no prior of the split {self.name}. Make one with busdata prior.")
        prior = self.read()
        if prior.inputs["train"] != rows_digest(training):
            raise BusdataError(
                f"{self.path} was counted on other rows than those that train now, so it may have seen validation or "
                "test lesions. Run busdata prior again, with the same --dataset as for training."
            )
        return prior

    def heatmap(self) -> Floats:
        """Read the heatmap, once all three files are found intact."""
        self.read()
        return np.asarray(np.load(self.path_of("heatmap"), allow_pickle=False))

    def remove(self) -> None:
        for path in (self.path, *map(self.path_of, SUFFIXES)):
            remove(path)

    @contextmanager
    def _checking(self, path: Path) -> Iterator[None]:
        """Turn whatever goes wrong in reading `path` into a `DamagedPrior` that names it."""
        try:
            yield
        except DAMAGE as error:
            cause = "it lacks busdata's header" if isinstance(error, KeyError | TypeError) else error
            cause = getattr(error, "strerror", cause)
            raise DamagedPrior(f"{path} is damaged or was edited ({cause}). Run busdata prior again.") from error


def stored_priors(store: Store) -> list[StoredPrior]:
    """List a workspace's priors by split, then by fold."""
    folder = store.root / "priors"
    found = [StoredPrior(store, unquote(path.stem)) for path in folder.glob("[!.]*.json") if path.is_file()]
    for path in folder.glob("[!.]*/*.json"):
        if re.fullmatch("[0-9]+", path.stem):
            found.append(StoredPrior(store, unquote(path.parent.name), int(path.stem)))
    return sorted(found, key=lambda stored: (stored.split, -1 if stored.fold is None else stored.fold))


def prior_pictures(store: Store, samples: pd.DataFrame, excluded: Collection[str]) -> list[PriorPicture]:
    """Gather the report's priors. A stale one says so; an unreadable one is left out, and `status` names it."""
    found = []
    for stored in stored_priors(store):
        with suppress(BusdataError):
            prior = stored.read()
            stale = why_stale(store, prior, samples, excluded)
            caption = f"{prior.summary}."
            if stale:
                caption += f" Stale: {stale}"
            found.append(PriorPicture(stored.name, stored.path_of("picture").read_bytes(), caption))
    return found


def why_stale(store: Store, prior: Prior, samples: pd.DataFrame, excluded: Collection[str]) -> str | None:
    """Say why `prior` would now come out differently, and what to do; None if it is current."""
    try:
        split = Split.stored(prior.split, store.read(SPLIT, prior.split))
    except DamagedTable:
        return f"The split {prior.split} is gone or damaged. Restore it, or delete its prior."
    chosen = samples[samples["dataset"].isin(prior.datasets)] if prior.datasets else samples
    parts = split.place(chosen).parts(prior.fold)
    for part, counted_on in prior.inputs.items():
        if rows_digest(parts[part]) != counted_on:
            return f"The split's {part} rows have changed since. Run busdata prior again."
    return split.why_withdrawn(excluded)
