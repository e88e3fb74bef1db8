"""Which datasets are a hospital's, and what may be said of their cases."""

import hmac
from collections.abc import Callable, Iterable, Mapping
from itertools import count

import pandas as pd

from busdata.ingestion.samples import Reading
from busdata.kinds import kind_of
from busdata.media.dicom_header import VIEW
from busdata.store.key import HASHED

ALIAS_BYTES = 8  # a million cases then have one chance in 37 million of sharing a name


def hospital_aliases(readings: Iterable[Reading]) -> dict[str, str]:
    """A new name for each hospital dataset, as its own is a folder's. A cohort shares its ids, and so its secrecy."""
    scopes = {reading.dataset.scope for reading in readings if _is_a_hospitals(reading)}
    taken = {reading.dataset.name.lower() for reading in readings if reading.dataset.scope not in scopes}
    free = (alias for number in count(1) if (alias := f"hospital{number}") not in taken)
    return {reading.dataset.name: next(free) for reading in readings if reading.dataset.scope in scopes}


def disguise(rows: pd.DataFrame, aliases: Mapping[str, str], key: Callable[[], bytes]) -> pd.DataFrame:
    """`rows` with no free text about a hospital's cases. Equal ids stay equal, in every export of the workspace."""
    private = rows["dataset"].isin(aliases)
    if not private.any():
        return rows

    def hashed(text: str) -> str:
        return hmac.digest(key(), f"export/{text}".encode(), "sha256")[:ALIAS_BYTES].hex()

    own = rows[private]
    hidden = own.assign(
        name="case_" + own["sample_id"].map(hashed),
        dataset=own["dataset"].map(aliases),
        patient_id=own["patient_id"].map(lambda text: f"patient_{hashed(text)}", na_action="ignore"),
        series_id=own["series_id"].map(lambda text: f"series_{hashed(text)}", na_action="ignore"),
        side=own["side"].where(own["side"].isin(["left", "right"])),
        view=own["view"].where(own["view"].str.fullmatch(VIEW.pattern, case=False, na=False)),
        sample_id=None,
        source_label=None,
    )
    return pd.concat([rows[~private], hidden.astype(rows.dtypes)])


def _is_a_hospitals(reading: Reading) -> bool:
    """By more than its hashed ids, which a dataset without patients does not have."""
    rows = reading.samples.rows
    return not reading.dataset.card.published and (
        reading.dataset.source == "abus"
        or any(rows[ids].str.contains(HASHED, na=False).any() for ids in ("patient_id", "series_id"))
        or any(kind_of(reading.tree, path) == "dicom" for path in rows["path"].unique())
    )
