"""The samples that a name may stand for."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import samples_of
from busdata.name_index import Lookup, NameIndex
from busdata.names import bare, basename, common_folder, exact_id, fold, is_media, loose_id, parent
from busdata.sources.record import Record, series_key
from busdata.splits.external.entries import Name, NameKind

SampleIds = tuple[str, ...]  # of one file's, series' or patient's samples
IdField = Literal["patient", "series"]
KnownIds = dict[str, dict[str, set[str]]]  # by scope, the samples of each id


class SampleIndex:
    """The samples of some datasets: by their files, and by their patients and series as the user writes those."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self.readings = readings
        self.samples = samples_of(readings)
        self.datasets = [reading.dataset for reading in readings]
        self._roots = {dataset.name: Path(dataset.root).as_posix() for dataset in self.datasets}
        self._scopes = {dataset.name: dataset.scope for dataset in self.datasets}
        self._with_published_patients = {one.name for one in self.datasets if one.card.published and one.card.patients}
        self._ids = set(self.samples["sample_id"].tolist())
        self._files = self._grouped("path")
        self._on_disk = {Path(self._roots[name], path): ids for (name, path), ids in self._files.items()}
        self._locations = {ids[0]: path for path, ids in self._on_disk.items()}

    def holds(self, path: Path) -> bool:
        """Whether the file at this path is a sample."""
        return path in self._on_disk

    def is_outside(self, name: Name) -> bool:
        """Whether the name leads to a file that is no sample. A sample of the same name may then be another image."""
        return name.spellings[-1] not in self._ids and not self.holds(name.path) and _is_file(name.path)

    def is_mask(self, name: Name) -> bool:
        return bool(self._masks.find(name.spellings[-1]))

    def scope_of(self, sample: str) -> str:
        """Name the dataset or cohort within which the sample's ids are unique."""
        return self._scopes[sample.partition("/")[0]]

    def patient_of(self, sample: str) -> str | None:
        return self._patient_ids.get(sample)

    def has_published_patient(self, sample: str) -> bool:
        """Whether the sample is of a release whose publishers say who its patients are."""
        return sample.partition("/")[0] in self._with_published_patients

    def count_patients(self, samples: Iterable[str]) -> int:
        return len(set(map(self.patient_of, samples)) - {None})

    def known_ids(self, field: IdField) -> KnownIds:
        return self._known_patients if field == "patient" else self._known_series

    def key(self, text: str, field: IdField, sample: str) -> str:
        """Spell an id as `known_ids` does in the sample's dataset."""
        return _key(text, field, self.known_ids(field).get(self.scope_of(sample), {}))

    def stated_columns(self, table: str) -> Mapping[str, str]:
        """Give what --column told `ingest` of the dataset that has read the table at this path."""
        for dataset in self.datasets:
            is_given = dataset.table is not None and table.startswith(dataset.table)
            if dataset.columns and (is_given or table.startswith(dataset.root + os.sep)):
                return dataset.columns
        return {}

    def find(self, name: Name, kind: NameKind) -> list[SampleIds]:
        """Find each file, series or patient that a name fits, by the first of its spellings that fits any."""
        if kind == "file" and self.holds(name.path):
            return [self._on_disk[name.path]]
        search = {"file": self._named, "series": self._in_series, "patient": self._patients}[kind]
        for spelling in name.spellings:
            found = search(spelling)
            if found:
                return self.narrowed(sorted(set(found)), name)
        return []

    def _named(self, text: str) -> list[SampleIds]:
        """Find a sample by its id, a file or folder of frames by its path, or one frame as in clip.mp4#12."""
        if text in self._ids:
            return [(text,)]
        found = self._by_file.find(text) + self._sweeps.find(text)
        if found:
            return found
        file, _, frame = text.rpartition("#")
        if file and frame.isdigit():
            for ids in self._named(file):
                found += [(sample,) for sample in ids if sample.endswith(f"#{frame}")]
        return found

    def _in_series(self, text: str) -> list[SampleIds]:
        return self._series.find(text) or self._with_id(text, "series")

    def narrowed(self, found: list[SampleIds], name: Name) -> list[SampleIds]:
        """Of several, keep those in the dataset or folder that the row gives, then those beside the split's file."""
        if len(found) < 2:
            return found
        for hint in map(fold, name.hints):
            found = [ids for ids in found if hint in fold(ids[0]).split("/")[:-1]] or found
        if len(found) > 1 and all(ids[0] in self._locations for ids in found):
            folder = name.folder.resolve()
            found = [ids for ids in found if self._locations[ids[0]].is_relative_to(folder)] or found
        return found

    def _patients(self, text: str) -> list[SampleIds]:
        """Find a patient by an id as it is written or stored.

        Of two matches, one within the other, the larger counts.
        """
        found = self._with_id(text, "patient") + self._by_stored_id.get(loose_id(text), [])
        return [match for match in found if not any(set(match) < set(other) for other in found)]

    def _with_id(self, text: str, field: IdField) -> list[SampleIds]:
        found = (ids.get(_key(text, field, ids)) for ids in self.known_ids(field).values())
        return [tuple(sorted(samples)) for samples in found if samples]

    @cached_property
    def _patient_ids(self) -> dict[str, str]:
        return dict(self.samples[["sample_id", "patient_id"]].dropna().to_numpy().tolist())

    @cached_property
    def _known_patients(self) -> KnownIds:
        """A patient has all her samples under each of her ids, be it a table's, a header's or a path's."""
        samples_by_patient = defaultdict(list)
        for sample, patient in self._patient_ids.items():
            samples_by_patient[patient].append(sample)
        known: KnownIds = {}
        for reading in self.readings:
            dataset = reading.dataset
            keys: dict[str, set[str]] = defaultdict(set)
            for record in reading.records:
                if record.patient:
                    patient = self._patient_ids[self._files[dataset.name, record.path][0]]
                    keys[patient] |= _patient_keys(record, bool(dataset.exact_ids))
            ids = known.setdefault(dataset.scope, {})
            for patient, own in keys.items():
                for key in own:
                    ids.setdefault(key, set()).update(samples_by_patient[patient])
        return known

    @cached_property
    def _known_series(self) -> KnownIds:
        """By the id that a table, a header or a pattern gave, or else by the name of a video's or volume's file."""
        known: KnownIds = {}
        for reading in self.readings:
            ids = known.setdefault(reading.dataset.scope, {})
            for record in reading.records:
                samples = self._files[reading.dataset.name, record.path]
                keys = [key for key in record.patient_keys if key.startswith(series_key(""))]
                if record.series:
                    keys.append(_series_key(record.series))
                if len(samples) > 1 and not keys:
                    keys.append(_series_key(record.path))
                for key in keys:
                    ids.setdefault(key, set()).update(samples)
        return known

    @cached_property
    def _masks(self) -> Lookup:
        masks = self.samples[["dataset", "mask_paths"]].explode("mask_paths").dropna().to_numpy().tolist()
        return Lookup({alias for dataset, path in masks for alias in self._aliases(dataset, path)})

    @cached_property
    def _by_file(self) -> NameIndex[SampleIds]:
        return NameIndex((alias, ids) for file, ids in self._files.items() for alias in self._aliases(*file))

    @cached_property
    def _series(self) -> NameIndex[SampleIds]:
        series = self._grouped("series_id").items()
        return NameIndex((f"{dataset}/{name.partition(':')[2]}", ids) for (dataset, name), ids in series)

    @cached_property
    def _sweeps(self) -> NameIndex[SampleIds]:
        """Videos and volumes in several files, by their id and by the folder that they have to themselves."""
        aliases = []
        for (dataset, series), frames in self.samples.dropna(subset="frame_index").groupby(["dataset", "series_id"]):
            paths = set(frames["path"])
            if len(paths) < 2:
                continue
            folders = [common_folder(paths)]
            if basename(folders[0]).lower() in ("images", "frames"):
                folders.append(parent(folders[0]))
            names: list[str] = []
            for folder in filter(None, folders):
                names += self._aliases(str(dataset), folder)
            names.append(f"{dataset}/{str(series).partition(':')[2]}")
            ids = tuple(frames["sample_id"])
            aliases += [(name, ids) for name in names]
        return NameIndex(aliases)

    @cached_property
    def _by_stored_id(self) -> dict[str, list[SampleIds]]:
        patients = defaultdict(list)
        for patient, ids in self.samples.groupby("patient_id")["sample_id"]:
            for text in (str(patient), str(patient).partition(":")[2]):
                patients[loose_id(text)].append(tuple(ids))
        return patients

    def _aliases(self, dataset: str, path: str) -> tuple[str, ...]:
        """Spell a file's path from its dataset, as a sample id, and from the root of the disk."""
        return path, f"{dataset}/{path}", f"{self._roots[dataset]}/{path}".lstrip("/")

    def _grouped(self, column: str) -> dict[tuple[str, str], SampleIds]:
        groups = defaultdict(list)
        for dataset, value, sample in self.samples[["dataset", column, "sample_id"]].dropna().to_numpy().tolist():
            groups[dataset, value].append(sample)
        return {key: tuple(ids) for key, ids in groups.items()}


def _key(text: str, field: IdField, known: Mapping[str, object]) -> str:
    if field == "series":
        return _series_key(text)
    return _exact_key(text) if _exact_key(text) in known else loose_id(text)


def _patient_keys(record: Record, exact_ids: bool) -> set[str]:
    """Spell a record's patient ids for comparison. One that the user has told from its lookalikes keeps its zeros."""
    written = record.written_id or record.patient or ""
    is_exact = exact_ids and loose_id(written) not in record.patient_keys
    return {_exact_key(written) if is_exact else loose_id(written), *record.patient_keys}


def _exact_key(text: str) -> str:
    return f"={exact_id(text)}"


def _series_key(text: str) -> str:
    """Spell a series' id for comparison. A video is the same with its extension and without."""
    return series_key(bare(text) if is_media(text) else text)


def _is_file(path: Path) -> bool:
    return os.path.lexists(path) and not os.path.isdir(path)  # noqa: PTH112  # pathlib raises on an overlong name
