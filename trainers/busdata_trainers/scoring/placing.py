"""Any split, ours or not, on the workspace's samples as they are now."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import fspath
from pathlib import Path

from busdata.api.arguments import Paths, StrPath, as_names, as_paths
from busdata.api.audit import Audit, bring_up_to_date
from busdata.api.certified import require_known
from busdata.api.external import Subject, take_listing
from busdata.api.ingest import refresh
from busdata.api.leaks import OFFICIAL, find_listing, official_subject
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.splits.external.rounds import Round, choose_rounds, with_listed_ids
from busdata.splits.listed import with_stored_groups
from busdata.store.cache import Cache
from busdata.store.folder import Store
from busdata.store.schemas import SAMPLES, SPLIT
from busdata.store.tables import Table
from busdata_trainers.scoring.contamination import Links

ALL = "all"
PARTS = ("test", "val", "train", ALL)


@dataclass(frozen=True)
class Choice:
    """Which samples to score."""

    workspace: Store
    split: Sequence[StrPath]  # a name or paths; empty for none
    part: str | None
    datasets: Sequence[str]
    round: str | None

    @classmethod
    def of(
        cls, manifests: StrPath, split: Paths | None, part: str | None, datasets: Sequence[str], round: str | None
    ) -> "Choice":
        if part not in (None, *PARTS):
            raise BusdataError(f"There is no part '{part}'. Choose from {', '.join(PARTS)}.")
        given = [] if split is None else as_paths(split)
        return cls(Store(Path(manifests)), given, part, as_names(datasets), round)

    @property
    def title(self) -> str:
        return " ".join(fspath(path) for path in self.split)


@dataclass(frozen=True)
class Placing:
    readings: list[Reading]
    audit: Audit
    links: Links  # with those that the split's own table gives
    rounds: list[Round]  # a split of ours may name samples that are gone
    stored: Table | None  # the split, if it is one of ours
    ingested: tuple[str, ...]


def place(choice: Choice, cache: Cache) -> Placing:
    """Bring the audit up to date, and read the split as `busdata leaks` does. It may leak."""
    workspace, stored = choice.workspace, None
    listing = find_listing(workspace, choice.split, ()) if choice.split else None
    if listing:
        subject = take_listing(workspace, cache, listing, choice.datasets)
    elif choice.title == OFFICIAL:
        subject = official_subject(workspace, cache, choice.datasets)
    else:
        require_known(workspace, choice.datasets)
        stored = workspace.read(SPLIT, choice.title) if choice.split else None
        rows = (stored or Table.of(SPLIT, [])).rows[["sample_id", "part", "fold"]]
        subject = Subject(refresh(workspace, cache), [Round("", rows)])
    rounds, audit = choose_rounds(subject.rounds, choice.round), bring_up_to_date(workspace, cache, subject.readings)
    # A source's own column may have any name, such as `fold` or `source`.
    samples = with_listed_ids(audit.samples[list(SAMPLES.columns)], subject.entries, subject.matches)
    samples = with_stored_groups(samples, stored.rows) if stored else samples
    return Placing(subject.readings, audit, Links(samples, audit.pairs), rounds, stored, subject.ingested)
