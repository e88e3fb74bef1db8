"""An open workspace, which every stage asks for its samples, its audit, its splits and its frames.

What only one method needs is imported there, so that no command waits for the others' modules.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import pandas as pd

from busdata.arguments import StrPath
from busdata.arrays import Floats, Grey
from busdata.auditing import Audit, decided_pairs, draw_report, run_audit, stored_audit, summarise
from busdata.checks.samples import samples_with
from busdata.decisions.curation import Curation, curate
from busdata.decisions.pairs import binding_and_rejected
from busdata.decisions.sheet import Decision
from busdata.decisions.stored import Intake, take_in
from busdata.duplicates.pairs import Method
from busdata.errors import BusdataError, LeakingSplit
from busdata.findings import EXCLUDED_COPY
from busdata.ingestion.decode import SampleRow, audited_frames
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import IncomingDataset, StoredDatasets, digests_of, samples_of
from busdata.priors.prior import Prior
from busdata.priors.stored import StoredPrior, prior_pictures, stored_priors
from busdata.questions import OpenQuestions, Question
from busdata.splits.doubts import as_questions, doubted_pairs, open_doubts
from busdata.splits.leaks import Leaks, linked_groups
from busdata.splits.split import OFFICIAL, Resolved, Split, choose_rounds
from busdata.splits.stored import require_split, write_split
from busdata.splits.verdict import RoundLeaks, judge
from busdata.store.atomic import write_whole
from busdata.store.cache import Cache, DamagedCache, mask_key, open_cache, preview_key
from busdata.store.digests import digest
from busdata.store.folder import Store
from busdata.store.schemas import FINDINGS, GROUPS, PAIRS, SAMPLES, SPLIT
from busdata.store.tables import Table
from busdata.wording import counted

if TYPE_CHECKING:
    from busdata.priors.estimate import PriorRequest
    from busdata.splits.external.listing import Listing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def retry_on_damaged_cache(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that opens a workspace: if the cache turns out to be damaged, it runs again on an empty one."""

    @wraps(function)
    def with_retry(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        # The first try would use up a generator, such as that of Path.glob.
        positional = [_repeatable(value) for value in arguments]
        named = {name: _repeatable(value) for name, value in options.items()}
        with suppress(DamagedCache):
            return function(*positional, **named)
        return function(*positional, **named)

    return with_retry


def _repeatable(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value


class Workspace:
    """Holds the lock and the cache. What it gives is true to the files as they are now, and is worked out once."""

    def __init__(self, store: Store, cache: Cache) -> None:
        self.store, self.cache = store, cache
        self._datasets = StoredDatasets(store, cache)
        self._curation: Curation | None = None
        self._audit: Audit | None = None

    @classmethod
    @contextmanager
    def open(cls, manifests: StrPath, *, create: bool = False) -> Iterator["Workspace"]:
        """Wait until no other command is using it. Call this in a function under `retry_on_damaged_cache`."""
        store = Store(Path(manifests))
        if not create:
            store.require_datasets()
        with store.locked(), open_cache(store.root / "cache") as cache:
            yield cls(store, cache)

    # Samples

    def ingest(self, incoming: Sequence[IncomingDataset], relocate: bool = False) -> list[Reading]:
        """Read datasets and store their samples, beside those that are here."""
        self._forget()
        return self._datasets.store(incoming, relocate)

    def add_decisions(self, decisions: Sequence[Decision]) -> Intake:
        """Merge them into decisions.csv."""
        self._forget()
        return take_in(self.store, decisions, samples_of(self.readings().values()))

    def readings(self) -> dict[str, Reading]:
        """Every dataset by its name, as its files say."""
        return self._datasets.readings()

    def samples(self, datasets: Sequence[str] = ()) -> pd.DataFrame:
        """The samples of these datasets, or of all, with the labels that the user decided."""
        if not datasets:
            return self._curated().samples
        chosen = self.store.choose_datasets(datasets)
        samples = self._curated().samples
        return samples[samples["dataset"].isin(chosen)]

    def excluded(self) -> set[str]:
        """The ids of the samples that the user has excluded, and of their copies."""
        excluded = self._curated().excluded()
        if not excluded:
            return excluded
        audit = self._audit or self.audit()
        return excluded | samples_with(audit.findings, EXCLUDED_COPY)

    def kept(self) -> set[str]:
        """The ids of the samples that the user has chosen to keep."""
        return self._curated().kept()

    def digests(self) -> dict[str, str]:
        """Of the datasets' samples, as the inputs of a table that is made from them."""
        return digests_of(self.readings().values())

    def _curated(self) -> Curation:
        if self._curation is None:
            self._curation = curate(self.store, list(self.readings().values()), complete_rows=True)
        return self._curation

    def _forget(self) -> None:
        """Once the datasets or the decisions change."""
        self._curation = self._audit = None

    # Pixels

    def frames(self, rows: Iterable[SampleRow]) -> Iterator[Grey]:
        """Decode samples, and refuse any that changed. The frames of one file must be together and in its order."""
        return audited_frames(self.readings(), rows)

    def masks(self, rows: pd.DataFrame) -> dict[str, bytes]:
        """The packed masks of these samples, by their `mask_hash`."""
        return {one: self.cache[mask_key(one)] for one in rows["mask_hash"].dropna().unique()}

    def preview(self, pixel_hash: str) -> bytes:
        """A small grey JPEG of a frame."""
        return self.cache[preview_key(pixel_hash)]

    # The audit

    def audit(self, method: Method = "default") -> Audit:
        """The stored audit if it is of the present samples and decisions, and otherwise a new one."""
        if self._audit is None or self._audit.method != method:
            self._audit = self._stored_audit(method) or self.audit_anew(method)
        return self._audit

    def audit_anew(self, method: Method) -> Audit:
        """Run the audit, and write its report and its tables."""
        curation = self._curated()
        tables = run_audit(curation, method, self.cache, self.store.root)
        self._audit = summarise(curation, tables, self.store.report)
        findings = self._write_report(self._audit, tables.findings)
        self.store.write(PAIRS, tables.pairs)
        self.store.write(GROUPS, tables.groups)
        self.store.write(FINDINGS, findings)
        return self._audit

    def pairs_with(self, others: pd.DataFrame) -> pd.DataFrame:
        """The pairs that would bind if the workspace also held the `others`, whose fingerprints are in the cache."""
        curation = self._curated()
        samples = pd.concat([curation.samples, others], ignore_index=True).assign(mask_hash="")
        pairs = Table.of(PAIRS, decided_pairs(samples, curation.decisions, "default", self.cache))
        live, _ = binding_and_rejected(pairs.rows)
        return live

    def rewrite_report(self) -> None:
        """Draw the report again, as after a new prior."""
        audit = self.audit()
        self.store.write(FINDINGS, self._write_report(audit, self.store.read(FINDINGS)))

    def _stored_audit(self, method: Method) -> Audit | None:
        curation, tables = self._curated(), stored_audit(self.store)
        if tables and tables.are_of(curation, method):
            with suppress(OSError):
                if tables.vouch_for(self.store.report.read_bytes()):
                    return summarise(curation, tables, self.store.report)
        return None

    def _write_report(self, audit: Audit, findings: Table) -> Table:
        """Returns the findings, which then vouch for the page."""
        page = draw_report(audit, prior_pictures(self.store, audit.samples, self.excluded()), self.cache)
        write_whole(self.store.report, page)
        return replace(findings, parameters={"report": digest(page)})

    # Splits. Nothing is called clean but by `judge`, and no split is written but by `save_split`.

    def resolve(self, split: "str | Listing", datasets: Sequence[str] = (), round: str | None = None) -> Resolved:
        """Lay a split on the samples: one of ours by its name, `official`, or what `find_split` read from files.

        `datasets` are those that it speaks of, and `round` chooses one of its rounds or schemes.
        """
        if not isinstance(split, str):
            resolved = self._resolve_listing(split, datasets)
        elif split == OFFICIAL:
            from busdata.splits.resolve import official_rounds

            resolved = Resolved(official_rounds(self._chosen_readings(datasets)), self._linkable_samples())
        else:
            self.store.choose_datasets(datasets)
            resolved = self._resolve_stored(split)
        return replace(resolved, rounds=choose_rounds(resolved.rounds, round))

    def judge(self, split: Resolved) -> tuple[Leaks, tuple[RoundLeaks, ...]]:
        """Look for any link between two parts, by the default audit: in all the rounds together, and in each.

        A leak that is proven is reported even while a question about patients is open, but nothing is called clean.
        """
        rounds = split.rounds
        if split.stored:
            gone = split.stored.gone(split.samples)
            if gone:
                raise BusdataError(
                    f"The split {split.name} cannot be checked: {len(gone):,} of its samples are gone, such as "
                    f"{gone[0]}. Restore the files, or make a new split."
                )
            rounds = [split.stored.among(split.samples)]
        whole, each = judge(split.samples, self.audit().pairs, self.audit().findings, rounds)
        if not whole.leaking:
            self.require_answers(split if self._may_leak(split) else replace(split, doubts=()))
        return whole, each

    def _may_leak(self, split: Resolved) -> bool:
        """Whether some answer about its columns would make a clean split leak."""
        if not split.doubts:
            return False
        pairs = pd.concat([self.audit().pairs, doubted_pairs(split.doubts)])
        at_worst, _ = judge(split.samples, pairs, self.audit().findings, split.rounds)
        return at_worst.leaking > 0

    def questions(self, split: Resolved | None = None) -> tuple[Question, ...]:
        """The questions about patients that are to be answered next. Those about a split's columns come last."""
        if split and split.questions:
            return split.questions
        if self.audit().questions or not (split and split.doubts):
            return self.audit().questions
        groups = linked_groups(split.samples, self.audit().pairs)
        return as_questions(open_doubts(split.doubts, dict(zip(groups.index, groups, strict=True))))

    def require_answers(self, split: Resolved | None = None) -> None:
        """Refuse to go on while a question about patients is open."""
        questions = self.questions(split)
        if questions:
            raise OpenQuestions(questions)

    def certify(self, name: str) -> Split:
        """A stored split that is fit to train on. One that is stale or leaks is refused."""
        resolved = self._resolve_stored(name)
        (split,) = resolved.rounds
        stale = split.why_stale(resolved.samples, self.excluded())
        if stale:
            raise BusdataError(stale)
        leaks, _ = self.judge(resolved)
        if leaks.leaking:
            leaking = counted(leaks.leaking, "image")
            raise LeakingSplit(f"The split {name} leaks {leaking}. Run busdata leaks {name} to see them.")
        if leaks.blind:
            raise BusdataError(split.why_blind(leaks.blind))
        return split

    def groups(self, split: Split) -> "pd.Series[int]":
        """By the id of every sample, a number that linked samples share. The stored split's own links count too."""
        return linked_groups(split.with_listed_groups(self.samples()), self.audit().pairs)

    def save_split(self, name: str, table: Table, force: bool) -> Path:
        """Store a new split. It replaces a different one only by `force`."""
        self.require_answers()
        path = write_split(self.store, name, table, force)
        if any(stored.split == name for stored in stored_priors(self.store)):
            self.rewrite_report()  # which says whether they are stale
        return path

    def _resolve_stored(self, name: str) -> Resolved:
        require_split(self.store, name)
        split = Split.stored(name, self.store.read(SPLIT, name))
        return Resolved([split], split.with_listed_groups(self._linkable_samples()))

    def _resolve_listing(self, listing: "Listing", datasets: Sequence[str]) -> Resolved:
        from busdata.splits.external.match import match_listing
        from busdata.splits.resolve import ingest_folders

        folders = ingest_folders(listing, self._datasets, lambda: self.audit().groups, self.store.root)
        if folders.changed:
            self._forget()
        chosen = self._chosen_readings(datasets)
        resolved = match_listing(listing, chosen, self._linkable_samples(), folders.masks, self.cache)
        questions = folders.siblings.questions(self.audit().groups, self.store.root) if folders.siblings else ()
        return replace(resolved, ingested=tuple(folders.ingested), questions=questions)

    def _chosen_readings(self, datasets: Sequence[str]) -> list[Reading]:
        chosen = self.store.choose_datasets(datasets)
        return [reading for name, reading in self.readings().items() if name in chosen]

    def _linkable_samples(self) -> pd.DataFrame:
        """Without a source's own columns, which may have any name, such as `fold` or `listed_group`."""
        return self.samples()[list(SAMPLES.columns)]

    # Priors

    def estimate_prior(self, split: Split, request: "PriorRequest", fold: int | None) -> tuple[Prior, Floats]:
        """The prior of a certified split, and its heatmap. Nothing is stored."""
        from busdata.priors.estimate import estimate, refuse_mixture
        from busdata.priors.heatmap import with_lesion

        rows = split.place(self.samples(request.datasets)).rows
        if not request.datasets:
            sources = {name: reading.dataset.source for name, reading in self.readings().items()}
            refuse_mixture(with_lesion(rows[rows["part"] == "train"]), sources)
        return estimate(rows, self.cache, request, fold)

    def prior(self, split: Split, datasets: Sequence[str], fold: int | None, *, keep: bool) -> tuple[Prior, Floats]:
        """The stored prior and its heatmap, refused if it is of other rows. A missing one is computed, and may be kept.

        One that an earlier run computed for other datasets is no choice of the user's, and is passed over.
        """
        from busdata.priors.estimate import PriorRequest
        from busdata.priors.picture import draw_prior

        request, stored = PriorRequest(split.name, tuple(datasets)), StoredPrior(self.store, split.name, fold)
        earlier = stored.read() if stored.path.exists() else None
        if earlier and not (earlier.automatic and earlier.datasets != request.datasets):
            training = split.place(self.samples(datasets)).parts(fold)["train"]
            return stored.read_for(training), stored.heatmap()
        found, heatmap = self.estimate_prior(split, request, fold)
        if keep and not earlier:
            stored.write(replace(found, automatic=True), heatmap, draw_prior(found, heatmap))
            self.rewrite_report()
        return found, heatmap
