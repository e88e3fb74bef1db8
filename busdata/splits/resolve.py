"""Find the split that the user names, and ingest those of its folders that the workspace does not know."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from os import fspath
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from busdata.arguments import StrPath
from busdata.checks.patients import open_questions
from busdata.errors import BusdataError
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import IncomingDataset, StoredDatasets, locate, samples_of
from busdata.names import bare
from busdata.questions import Answer, Keywords, Question
from busdata.sources import is_recognised
from busdata.sources.folder.pattern import tell_patients
from busdata.sources.labels import label_of
from busdata.sources.mask_names import folder_role
from busdata.sources.record import PatientRule
from busdata.sources.tree import Tree
from busdata.splits.doubts import Command
from busdata.splits.external.entries import place_of
from busdata.splits.external.folders import images_in
from busdata.splits.external.index import SampleIndex
from busdata.splits.external.listing import Listing, read_listing
from busdata.splits.split import OFFICIAL, Split, rows_of_places
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT

AuditGroups = Callable[[], pd.DataFrame]  # gives the groups of an audit that is up to date


class _UnknownFolder(NamedTuple):
    """A folder that has been read, and not stored."""

    located: IncomingDataset
    reading: Reading


@dataclass(frozen=True)
class Siblings:
    """Part folders that lie side by side. Each is a dataset, but their names are read together."""

    parts: Sequence[Reading]
    together: Reading

    def questions(self, groups: pd.DataFrame, workspace: Path) -> tuple[Question, ...]:
        """Ask what their parent would be asked. Each answer is given for all the parts."""
        datasets = {part.tree.root.name: part.dataset.name for part in self.parts}
        samples = self.together.samples.rows
        levels = (sample.split("/", 2) for sample in samples["sample_id"])
        stored = pd.Series([f"{datasets[folder]}/{rest}" for _, folder, rest in levels])
        group = stored.map(groups.set_index("sample_id")["split_group"])
        questions = []
        for question in open_questions([self.together], samples, group.to_frame("split_group"), workspace):
            answers = (Answer(answer.meaning, (self._for_parts(*answer.calls),)) for answer in question.answers)
            questions.append(Question(question.text, tuple(answers), " and ".join(datasets.values())))
        return tuple(questions)

    def _for_parts(self, call: Keywords) -> Keywords:
        call = {**call, "paths": [part.dataset.root for part in self.parts]}
        if "pattern" in call:
            call["pattern"] = list(map(_within_part, call["pattern"]))
            if not all(part.dataset.cohort for part in self.parts):
                call["cohort"] = self.together.dataset.cohort
        if not all(is_recognised(part.tree, "folder") for part in self.parts):
            call["source"] = "folder"
        return call


@dataclass
class IngestedFolders:
    """What came of a split's folders."""

    ingested: list[str] = field(default_factory=list)  # the names of the new datasets
    changed: bool = False  # whether any dataset was stored
    masks: set[Path] = field(default_factory=set)  # every file that ingestion takes for one
    siblings: Siblings | None = None


def find_split(store: Store, given: Sequence[StrPath], datasets: Sequence[str], command: Command) -> str | Listing:
    """Give the split's name, if it is `official` or one of ours; and otherwise read its files or folders."""
    ours = store.names(SPLIT)
    if len(given) == 1 and given[0] in (OFFICIAL, *ours):
        name = fspath(given[0])
        _require_plain_name(store, name, datasets, command)
        return name
    missing = [fspath(path) for path in given if not fspath(path) or not Path(path).expanduser().exists()]
    if missing or not given:
        if len(given) == 1 and Path(missing[0]).stem == missing[0]:
            store.require_datasets()
        choice = f"Choose from {', '.join([*ours, OFFICIAL])}" if ours else "Make one with busdata split"
        raise BusdataError(
            f"There is no split named {''.join(missing[:1])} in {store.root}, and no such file or folder. "
            f"{choice}, or give a path."
        )
    listing = read_listing([Path(path) for path in given], command)
    if not listing.folders:
        store.require_datasets()
    return replace(listing, title=" ".join(fspath(path) for path in given))


def _require_plain_name(store: Store, name: str, datasets: Sequence[str], command: Command) -> None:
    """Refuse a name that means two splits, and the options that are only for somebody's files."""
    is_ours = name in store.names(SPLIT)
    if is_ours and name == OFFICIAL:
        raise BusdataError(
            f"'official' is the publishers' splits, and one of yours too. Rename {store.path(SPLIT, OFFICIAL)}."
        )
    if is_ours and datasets:
        raise BusdataError(f"The split {name} names its samples exactly, and is checked whole. Omit --dataset.")
    if command.columns:
        raise BusdataError(f"--column describes somebody's table, and the split {name} has none. Omit it.")
    store.require_datasets()


def official_rounds(readings: Sequence[Reading]) -> list[Split]:
    """Make a split of each round that the publishers gave. Parts of a release are judged together."""
    releases = defaultdict(list)
    for reading in readings:
        if reading.official.arrow.num_rows:
            releases[reading.dataset.source].append(reading)
    if not releases:
        raise BusdataError(
            f"There is no official split in {', '.join(reading.dataset.name for reading in readings)}. "
            "If the publishers gave one, put its files beside the images; or give the path of a split."
        )
    rounds = []
    for parts in releases.values():
        placed = pd.concat([reading.official.rows for reading in parts]).assign(fold=None)
        for title, rows in placed.groupby("scheme"):
            scheme = f"{'+'.join(reading.dataset.name for reading in parts)}/{title}"
            for number, one in rows.groupby("round"):
                name = f"{scheme}/{number}" if number or rows["round"].nunique() > 1 else scheme
                places = one[["sample_id", "part", "fold"]].to_numpy().tolist()
                rounds.append(Split(OFFICIAL, rows_of_places(places), name, scheme))
    return rounds


def ingest_folders(listing: Listing, datasets: StoredDatasets, groups: AuditGroups, workspace: Path) -> IngestedFolders:
    """Store the folders that hold new images, or whose ids or doubts would link more than the audit has."""
    if not listing.folders:
        return IngestedFolders()
    known = list(datasets.readings().values())
    index = SampleIndex(known)
    unknown = _read_unknown_folders(datasets, listing, index, _masks(known))
    seen = [folder.reading for folder in unknown]
    outcome = IngestedFolders(masks=_masks([*known, *seen]))
    siblings = _read_siblings(listing, [*known, *seen], datasets)
    if seen and all(index.holds(entry.name.path) or index.is_outside(entry.name) for entry in listing.entries):
        are_all_new = siblings is not None and len(seen) == len(siblings.parts)
        if _add_nothing([siblings.together] if siblings and are_all_new else seen, index, groups, workspace):
            return outcome
    incoming = {folder.reading.dataset.name: folder.located for folder in unknown}
    outcome.ingested = list(incoming)
    if siblings:
        incoming |= _with_shared_patterns(siblings)
    if incoming:
        datasets.store(list(incoming.values()))
    return replace(outcome, changed=bool(incoming), siblings=siblings)


def _read_unknown_folders(
    datasets: StoredDatasets, listing: Listing, index: SampleIndex, masks: set[Path]
) -> list[_UnknownFolder]:
    """Read the folders that hold unknown images. Several share their patients."""
    placed = {entry.name.path for entry in listing.entries if entry.seems == "image"} - masks
    taken = {dataset.name.casefold() for dataset in index.datasets}
    roots = {Path(dataset.root) for dataset in index.datasets}
    cohort = _cohort_of(listing.folders[0].root.parent) if len(listing.folders) > 1 else None
    unknown = []
    for tree in listing.folders:
        if tree.root in roots:
            continue
        images = set(map(tree.path, images_in(tree)))
        due = {path for path in images & placed if not index.holds(path)}
        if due or not any(map(index.holds, images)):
            unknown.append(_read_unknown_folder(datasets, tree, due, taken, cohort))
            taken.add(unknown[-1].located.dataset.name.casefold())
    if any(folder.reading.dataset.source == "folder" for folder in unknown):
        return [_as_own_folder(datasets, folder) for folder in unknown]
    return unknown


def _cohort_of(parent: Path) -> str:
    return f"{parent.name} folders".replace(":", "-")


def _as_own_folder(datasets: StoredDatasets, folder: _UnknownFolder) -> _UnknownFolder:
    """Beside somebody's own part, one that only looks like a release without patient ids is read in the same way."""
    dataset = folder.reading.dataset
    if not dataset.card.published or dataset.card.patients:
        return folder
    (located,) = locate(dataset.root, source="folder", cohort=dataset.cohort)
    dataset = replace(located.dataset, name=dataset.name)
    return _UnknownFolder(replace(located, dataset=dataset), datasets.read(dataset, located.tree))


def _read_unknown_folder(
    datasets: StoredDatasets, tree: Tree, due: set[Path], taken: set[str], cohort: str | None
) -> _UnknownFolder:
    """Read a folder as the published dataset that it is, for its patient ids, unless that would leave images out."""

    def read(source: str | None) -> _UnknownFolder:
        (located,) = locate(tree.root, source=source, cohort=cohort)
        dataset = replace(located.dataset, name=_free_name(located.dataset.name, taken))
        return _UnknownFolder(replace(located, dataset=dataset), datasets.read(dataset, located.tree))

    with suppress(BusdataError):
        folder = read(None)
        reading = folder.reading
        if due <= {*map(reading.tree.path, reading.samples.rows["path"]), *_masks([reading])}:
            return folder
    return read("folder")


def _free_name(wanted: str, taken: set[str]) -> str:
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


def _masks(readings: Sequence[Reading]) -> set[Path]:
    masks = set()
    for reading in readings:
        masks |= set(map(reading.tree.path, reading.samples.rows["mask_paths"].explode().dropna()))
    return masks


def _read_siblings(listing: Listing, readings: Sequence[Reading], datasets: StoredDatasets) -> Siblings | None:
    """Read the datasets in the split's folders as one, if they lie side by side.

    Not if the user has told their patients, or given them different cohorts.
    """
    parts = []
    for reading in readings:
        root = reading.tree.root
        is_listed = any(root.is_relative_to(tree.root) for tree in listing.folders)
        if is_listed and root.is_dir() and reading.dataset.source == "folder":
            parts.append(reading)
    parents = {part.tree.root.parent for part in parts}
    cohorts = {part.dataset.cohort for part in parts if part.dataset.cohort}
    are_told = all(tell_patients(part.dataset.patterns) for part in parts)
    if len(parts) < 2 or len(parents) > 1 or len(cohorts) > 1 or are_told:
        return None
    (parent,) = parents
    cohort = cohorts.pop() if cohorts else _cohort_of(parent)
    files = sorted(f"{part.tree.root.name}/{name}" for part in parts for name in part.tree.files)
    told = parts[0].dataset
    dataset = Dataset(cohort, "folder", str(parent), cohort=cohort, columns=told.columns, exact_ids=told.exact_ids)
    return Siblings(parts, datasets.read(dataset, Tree(parent, tuple(files))))


def _with_shared_patterns(siblings: Siblings) -> dict[str, IncomingDataset]:
    """Give each part the patterns that are beyond doubt in all of them together, where it lacks any."""
    shared = list(map(_within_part, siblings.together.rule.inferred))
    incoming = {}
    for part in siblings.parts:
        own = list(part.dataset.inferred or ())
        missing = [pattern for pattern in shared if pattern not in own]
        if missing and not tell_patients(part.dataset.patterns):
            said = {"inferred": own + missing}
            incoming[part.dataset.name] = IncomingDataset(part.dataset.updated(said), part.tree, said)
    return incoming


def _within_part(pattern: str) -> str:
    """Let a pattern that starts at the parent's folder start at a part's."""
    if not pattern.startswith("/") or pattern.startswith("/**"):
        return pattern
    return "/" + pattern[1:].partition("/")[2]


def _add_nothing(unknown: Sequence[Reading], index: SampleIndex, groups: AuditGroups, workspace: Path) -> bool:
    """Whether all their frames are known, and neither their ids nor their doubts would link more than the audit has."""
    copies = samples_of(unknown)
    copies = copies[~copies["blank"].fillna(False)].reset_index(drop=True)
    known = index.samples.dropna(subset="pixel_hash").drop_duplicates("pixel_hash").set_index("pixel_hash")
    if known.empty or not copies["pixel_hash"].isin(known.index).all():
        return False
    originals = copies["pixel_hash"].map(known["sample_id"])
    group = originals.map(groups().set_index("sample_id")["split_group"])
    for ids in (copies["patient_id"], copies["series_id"], copies["links"].explode()):
        groups_of_each = group.loc[ids.index].groupby(ids.to_numpy()).nunique()
        if (groups_of_each > 1).any():
            return False
    if _were_answered(copies["path"], originals, index):
        unknown = [_without_doubts_of_paths(reading) for reading in unknown]
    return not open_questions(unknown, copies, group.to_frame("split_group"), workspace)


def _were_answered(paths: "pd.Series[str]", originals: "pd.Series[str]", index: SampleIndex) -> bool:
    """Whether the copies keep their originals' paths, apart from parts, and the user has said what those mean."""
    answered = {dataset.name for dataset in index.datasets if tell_patients(dataset.patterns)}
    for path, original in zip(paths, originals, strict=True):
        *folders, name = bare(path).split("/")
        dataset, *known_folders, known_name = bare(original.partition("#")[0]).split("/")
        new = [folder for folder in folders if folder not in known_folders]
        says_more = any(not (place_of([folder]) or folder_role(folder) or label_of(folder)) for folder in new)
        if dataset not in answered or name != known_name or says_more:
            return False
    return True


def _without_doubts_of_paths(reading: Reading) -> Reading:
    """Keep the doubts that an answer about a column or about ids would settle."""
    doubts = []
    for doubt in reading.rule.doubts:
        if any(choice.options.keys() - {"pattern", "no_patients"} for choice in doubt.choices):
            doubts.append(doubt)
    return replace(reading, rule=PatientRule(doubts=tuple(doubts)))
