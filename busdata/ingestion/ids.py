"""A record's ids as the workspace stores them: scoped, and hashed where they come from a hospital."""

import hmac
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from busdata.ingestion.dataset import Dataset
from busdata.ingestion.jobs import Facts
from busdata.sources.record import Record

DICOM_SCOPE = "dicom"  # a PatientID means the same patient in every dataset


def loosely(local_id: str) -> str:
    """The same for `Patient 1` and `patient_1`, and for `1` and `1.0` as pandas writes it. `007` is still not `7`."""
    return " ".join(re.findall(r"\d+|[^\W\d_]+|[^\w\s-]", local_id.casefold().removesuffix(".0")))


def are_aliased(records: Sequence[Record]) -> bool:
    patients = {record.patient for record in records if record.patient}
    return any(record.aliases for record in records) or len(set(map(loosely, patients))) < len(patients)


@dataclass(frozen=True)
class Ids:
    dataset: Dataset
    key: Callable[[], bytes]  # the workspace's secret, made when it is first needed
    aliased: bool  # some record has aliases, or some patient is spelled in two ways

    def of(self, record: Record, several_frames: bool) -> Facts:
        scope = self.dataset.scope
        patient = record.patient or record.hospital_id
        private = record.private or record.hospital_id is not None
        series = self._scoped(scope, record.series, private)
        others = [(DICOM_SCOPE, loosely(record.hospital_id or "")), ("study", record.study)]
        # A cohort may have one dataset with hashed ids and one with plain ones.
        if private or self.aliased or self.dataset.cohort:
            others += [(scope, loosely(one or "")) for one in (patient, *record.aliases)]
        return {
            "patient_id": self._scoped(DICOM_SCOPE if patient == record.hospital_id else scope, patient, private),
            "series_id": series or (f"{self.dataset.name}:{record.path}" if several_frames else None),
            "patient_guessed": record.guessed,
            "links": [self._scoped(within, other, private=True) for within, other in others if other],
        }

    def _scoped(self, scope: str, local_id: str | None, private: bool) -> str | None:
        if local_id is not None and private:
            local_id = hmac.digest(self.key(), local_id.encode(), "sha256")[:8].hex()
        return None if local_id is None else f"{scope}:{local_id}"
