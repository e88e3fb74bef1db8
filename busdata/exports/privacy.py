"""Rename what leaves the workspace of a private dataset: one that is not published, or has the user's patient ids."""

import hmac
from collections.abc import Callable, Iterable, Mapping
from itertools import count

import pandas as pd

from busdata.ingestion.samples import Reading
from busdata.media.dicom_header import VIEW

ALIAS_BYTES = 8  # a million cases then have one chance in 37 million of sharing a name

Key = Callable[[], bytes]


def private_aliases(readings: Iterable[Reading]) -> dict[str, str]:
    """A new name for each private dataset, as its own is a folder's. A cohort shares its ids, and so its secrecy."""
    readings = list(readings)
    private_scopes = {reading.dataset.scope for reading in readings if reading.is_private}
    private, taken = [], set()
    for reading in readings:
        if reading.dataset.scope in private_scopes:
            private.append(reading.dataset.name)
        else:
            taken.add(reading.dataset.name.lower())
    numbered = (f"hospital{number}" for number in count(1))
    free = (alias for alias in numbered if alias not in taken)
    return dict(zip(private, free, strict=False))


def disguise(rows: pd.DataFrame, aliases: Mapping[str, str], key: Key, keep_names: bool = False) -> pd.DataFrame:
    """`rows` with pseudonyms for private patients and series. Equal ids stay equal, in every export of the workspace.

    Unless the user wants to `keep_names`, the files and datasets get new names too, and no free text is left.
    """
    private = rows["dataset"].isin(aliases)
    if not private.any():
        return rows
    own = rows[private]
    own = own.assign(
        patient_id=_pseudonyms(own["patient_id"], "patient", key),
        series_id=_pseudonyms(own["series_id"], "series", key),
    )
    if not keep_names:
        own = own.assign(
            name=_pseudonyms(own["sample_id"], "case", key),
            dataset=own["dataset"].map(aliases),
            side=own["side"].where(own["side"].isin(["left", "right"])),
            view=own["view"].where(own["view"].str.fullmatch(VIEW.pattern, case=False, na=False)),
            sample_id=None,
            source_label=None,
        )
    return pd.concat([rows[~private], own.astype(rows.dtypes)])


def exported_patient_ids(samples: pd.DataFrame, readings: Iterable[Reading], key: Key) -> "pd.Series[str]":
    """The `patient_id` that each sample has in an export."""
    private = samples["dataset"].isin(private_aliases(readings))
    return samples["patient_id"].mask(private, _pseudonyms(samples["patient_id"][private], "patient", key))


def _pseudonyms(ids: "pd.Series[str]", kind: str, key: Key) -> "pd.Series[str]":
    def pseudonym(text: str) -> str:
        return f"{kind}_{hmac.digest(key(), f'export/{text}'.encode(), 'sha256')[:ALIAS_BYTES].hex()}"

    return ids.map(pseudonym, na_action="ignore")
