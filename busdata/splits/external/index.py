"""The samples that a name may stand for."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from busdata.ingestion.dataset import Dataset
from busdata.ingestion.ids import patient_link
from busdata.name_index import NameIndex
from busdata.names import common_folder, fold, parent
from busdata.names import loose_id as loosely
from busdata.splits.external.entries import Kind, Name

SampleIds = tuple[str, ...]  # of one file's, series' or patient's samples


class Index:
    def __init__(self, samples: pd.DataFrame, datasets: Sequence[Dataset], key: Callable[[], bytes]) -> None:
        self.samples, self.datasets, self.key = samples, datasets, key
        self._roots = {dataset.name: Path(dataset.root).as_posix() for dataset in datasets}
        self._ids = set(samples["sample_id"].tolist())
        self._files = self._grouped("path")
        self._on_disk = {Path(self._roots[name], path): ids for (name, path), ids in self._files.items()}
        self._locations = {ids[0]: path for path, ids in self._on_disk.items()}

    def holds(self, path: Path) -> bool:
        return path in self._on_disk

    def is_outside(self, name: Name) -> bool:
        """Whether the name leads to a file that is no sample. A sample of the same name may then be another image."""
        return name.spellings[-1] not in self._ids and not self.holds(name.path) and _is_file(name.path)

    def find(self, name: Name, kind: Kind) -> list[SampleIds]:
        if kind == "file" and self.holds(name.path):
            return [self._on_disk[name.path]]
        search = {"file": self._named, "series": self._in_series, "patient": self._patients}[kind]
        return self._narrowed(sorted(set(next(filter(None, map(search, name.spellings)), []))), name)

    def _named(self, text: str) -> list[SampleIds]:
        if text in self._ids:
            return [(text,)]
        if found := self._by_file.find(text) + self._sweeps.find(text):
            return found
        file, _, frame = text.rpartition("#")
        whole = self._named(file) if file and frame.isdigit() else []
        return [(sample,) for ids in whole for sample in ids if sample.endswith(f"#{frame}")]

    def _in_series(self, text: str) -> list[SampleIds]:
        return self._series.find(text)

    def _narrowed(self, found: list[SampleIds], name: Name) -> list[SampleIds]:
        """Of several, those in the dataset or folder that the row gives, then those beside the split's file."""
        for hint in map(fold, name.hints if len(found) > 1 else ()):
            found = [ids for ids in found if hint in fold(ids[0]).split("/")[:-1]] or found
        if len(found) > 1 and all(ids[0] in self._locations for ids in found):
            folder = name.folder.resolve()
            found = [ids for ids in found if self._locations[ids[0]].is_relative_to(folder)] or found
        return found

    def _patients(self, text: str) -> list[SampleIds]:
        found = self._by_patient.get(loosely(text), [])
        if self._by_link:  # private ids are stored as hashes
            ids = (patient_link(self.key(), dataset.scope, text) for dataset in self.datasets)
            found = found + [self._by_link[link] for link in ids if link in self._by_link]
        return [match for match in found if not any(set(match) < set(other) for other in found)]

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
            paths, ids = set(frames["path"]), tuple(frames["sample_id"])
            if len(paths) > 1:
                folder = common_folder(paths)
                case = [parent(folder)] if posixpath.basename(folder).lower() in ("images", "frames") else []
                names = [alias for one in filter(None, (folder, *case)) for alias in self._aliases(str(dataset), one)]
                aliases += [(name, ids) for name in (*names, f"{dataset}/{str(series).partition(':')[2]}")]
        return NameIndex(aliases)

    @cached_property
    def _by_patient(self) -> dict[str, list[SampleIds]]:
        patients = defaultdict(list)
        for patient, ids in self.samples.groupby("patient_id")["sample_id"]:
            for text in (str(patient), str(patient).partition(":")[2]):
                patients[loosely(text)].append(tuple(ids))
        return patients

    @cached_property
    def _by_link(self) -> dict[str, SampleIds]:
        linked = self.samples[["sample_id", "links"]].explode("links")
        return {str(link): tuple(ids) for link, ids in linked.groupby("links")["sample_id"]}

    def _aliases(self, dataset: str, path: str) -> tuple[str, ...]:
        return path, f"{dataset}/{path}", f"{self._roots[dataset]}/{path}".lstrip("/")

    def _grouped(self, column: str) -> dict[tuple[str, str], SampleIds]:
        groups = defaultdict(list)
        for dataset, value, sample in self.samples[["dataset", column, "sample_id"]].dropna().to_numpy().tolist():
            groups[dataset, value].append(sample)
        return {key: tuple(ids) for key, ids in groups.items()}


def _is_file(path: Path) -> bool:
    return os.path.lexists(path) and not os.path.isdir(path)  # noqa: PTH112  # pathlib raises on an overlong name
