"""CSV files for spreadsheets, in which an apostrophe keeps text that looks like a formula from being run."""

import io
import re

import pandas as pd

# How such a cell begins. Apostrophes count too, so that reading undoes exactly what writing did.
FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"


def guard(cell: str) -> str:
    return f"'{cell}" if re.match(FORMULA, cell) else cell


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if re.match(FORMULA, cell) else cell


def as_csv(rows: pd.DataFrame) -> bytes:
    """With every cell guarded."""
    return rows.replace(f"^({FORMULA})", r"'\1", regex=True).to_csv(index=False, lineterminator="\r\n").encode()


def from_csv(content: bytes) -> pd.DataFrame:
    """The cells that `as_csv` was given, as text."""
    rows = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)
    return rows.replace(f"^'({FORMULA})", r"\1", regex=True)
