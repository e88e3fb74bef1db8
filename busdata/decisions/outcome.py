"""What became of each decision, as findings and as a table."""

from collections.abc import Iterator, Sequence

import pandas as pd

from busdata.decisions.record import FILE_NAME
from busdata.decisions.rulings import Ruling
from busdata.decisions.sheet import COLUMNS, cells
from busdata.findings import Finding
from busdata.wording import counted


def check_decisions(rulings: Sequence[Ruling], samples: pd.DataFrame) -> Iterator[Finding]:
    for ruling in rulings:
        if problem := _problem(ruling):
            message = f"{FILE_NAME}, line {ruling.decision.line} ({ruling.decision.verb}): {problem}"
            changed = [subject for fate, subject in ruling.matches if subject and fate == "changed"]
            if changed:
                sample = samples.iloc[changed[0].rows[0]]
                yield Finding("changed-decision", message, sample["path"], sample["sample_id"], None, sample["dataset"])
            else:
                yield Finding("unmatched-decision", message)
    if followed := [ruling for ruling in rulings if ruling.applies and ruling.names("renamed")]:
        new = next(subject for fate, subject in followed[0].matches if subject and fate == "renamed")
        message = (
            f"{counted(len(followed), 'decision')} in {FILE_NAME} followed the pixels to a new name, such as line "
            f"{followed[0].decision.line}, from {followed[0].names('renamed')[0]} to {new.mention.name}."
        )
        yield Finding("renamed-decision", message)


def outcomes(rulings: Sequence[Ruling]) -> pd.DataFrame:
    """The file's rows under the samples' present names; whether each `applies`, and any `problem` with it."""
    rows = [
        cells(one.current) | {"extra": one.decision.extra, "applies": one.applies, "problem": _problem(one)}
        for one in rulings
    ]
    return pd.DataFrame(rows, columns=[*COLUMNS, "extra", "applies", "problem"]).astype({"applies": bool})


def _problem(ruling: Ruling) -> str:
    if ruling.decision.undone:
        return ""
    if gone := ruling.names("gone"):
        return f"There is no sample or series {gone[0]}, so this is not applied. Correct the name, or undo it."
    if ambiguous := ruling.names("ambiguous"):
        return f"{ambiguous[0]} is gone and several samples have its pixels, so this is not applied. Name one of them."
    if changed := ruling.names("changed"):
        effect = "It still applies, to be safe" if ruling.applies else "It is not applied"
        return f"The pixels of {changed[0]} have changed since. {effect}: look again, then decide anew or undo it."
    return "" if ruling.applies else "Its two samples are now one, so this is not applied. Undo it."
