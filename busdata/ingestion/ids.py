"""Turn a record's ids into those that the workspace stores. Every id that is not a published release's is hashed."""

import hmac
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from busdata.ingestion.dataset import Dataset
from busdata.names import exact_id, loose_id
from busdata.sources.record import Record, series_key
from busdata.store.key import FROM_PATTERN, HASHED

ID_COLUMNS = ("patient_id", "series_id", "patient_guessed", "links")
DICOM_SCOPE = "dicom"  # a PatientID means the same patient in every dataset


def hashed_id(key: bytes, scope: str, text: str) -> str:
    """A private id as it is stored: its scope, and digits that depend on the key and the text alone."""
    return f"{scope}:{hmac.digest(key, text.encode(), 'sha256')[:8].hex()}"


def patient_link(key: bytes, scope: str, patient: str) -> str:
    """The entry of `links` that every sample of this patient has, however her id is spelt."""
    return hashed_id(key, scope, loose_id(patient))


@dataclass(frozen=True)
class Ids:
    """Gives the stored ids of one dataset's records."""

    dataset: Dataset
    key: Callable[[], bytes]  # the workspace's secret, made when it is first needed
    stored_series: Collection[str] = ()  # the dataset's series ids so far

    @cached_property
    def has_hashed_series(self) -> bool:
        return any(re.search(HASHED, series) for series in self.stored_series)

    def of(self, record: Record, several_frames: bool) -> dict[str, Any]:
        """The record's `ID_COLUMNS`. A file of several frames is a series of its own unless it is given one."""
        own_series = f"{self.dataset.name}:{record.path}" if several_frames else None
        return {
            "patient_id": self._patient(record),
            "series_id": self._series(record) or own_series,
            "patient_guessed": record.inferred,
            "links": self._links(record),
        }

    def _patient(self, record: Record) -> str | None:
        if record.patient is None:
            return None
        if not record.private:
            return f"{self.dataset.scope}:{record.patient}"
        scope = DICOM_SCOPE if record.patient == record.hospital_id else self.dataset.scope
        return hashed_id(self.key(), scope, record.patient)

    def _series(self, record: Record) -> str | None:
        """The series' id, in the form in which it was first stored, since decisions, priors and runs go by it."""
        if record.series is None:
            return None
        plain = f"{self.dataset.scope}:{record.series}"
        if record.series_from == "pattern":
            return hashed_id(self.key(), self.dataset.scope, series_key(record.series)) + FROM_PATTERN
        is_public = record.series_from == "folder" or not record.private
        if plain in self.stored_series or (is_public and not self.has_hashed_series):
            return plain
        hashed = hashed_id(self.key(), self.dataset.scope, record.series)
        return plain if is_public and hashed not in self.stored_series else hashed

    def _links(self, record: Record) -> list[str]:
        """The hashes of all the ids that bind the record to others."""
        in_headers = {DICOM_SCOPE: exact_id(record.hospital_id or ""), "study": record.study, "person": record.person}
        links = []
        for scope, text in in_headers.items():
            if text:
                links.append(hashed_id(self.key(), scope, text))
        for text in record.patient_keys:
            links.append(hashed_id(self.key(), self.dataset.scope, text))
        if record.private and record.patient and record.patient == loose_id(record.patient):
            links.append(patient_link(self.key(), self.dataset.scope, record.patient))  # her patient_id is such a link
        return list(dict.fromkeys(links))
