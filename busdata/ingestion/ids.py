"""A record's ids as the workspace stores them: scoped, and hashed where they come from a hospital."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass

from busdata.ingestion.dataset import Dataset
from busdata.ingestion.files import Facts
from busdata.sources.record import Record

DICOM_SCOPE = "dicom"  # a PatientID means the same patient in every dataset


@dataclass(frozen=True)
class Ids:
    dataset: Dataset
    key: Callable[[], bytes]  # the workspace's secret, made when it is first needed
    aliased: bool  # some record has aliases

    def of(self, record: Record, several_frames: bool) -> Facts:
        scope = self.dataset.scope
        patient = record.patient or record.hospital_id
        private = record.private or record.hospital_id is not None
        series = self._scoped(scope, record.series, private)
        others = [(DICOM_SCOPE, record.hospital_id), ("study", record.study)]
        # A cohort may have one dataset with hashed ids and one with plain ones.
        if private or self.aliased or self.dataset.cohort:
            others += [(scope, one) for one in (patient, *record.aliases)]
        return {
            "patient_id": self._scoped(DICOM_SCOPE if patient == record.hospital_id else scope, patient, private),
            "series_id": series or (f"{self.dataset.name}:{record.path}" if several_frames else None),
            "patient_guessed": record.guessed,
            "links": [self._scoped(within, other.casefold(), private=True) for within, other in others if other],
        }

    def _scoped(self, scope: str, local_id: str | None, private: bool) -> str | None:
        if local_id is not None and private:
            local_id = hmac.digest(self.key(), local_id.encode(), "sha256")[:8].hex()
        return None if local_id is None else f"{scope}:{local_id}"
