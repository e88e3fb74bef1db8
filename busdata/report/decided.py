"""Earlier decisions, and what the page's script needs to write new ones."""

from collections.abc import Iterable, Iterator
from typing import Any

from busdata.decisions.sheet import COLUMNS
from busdata.decisions.subjects import Subjects
from busdata.report.content import Content, Row
from busdata.report.rows import Rows


def decided_samples(rows: Rows, content: Content) -> Iterator[str]:
    """A sample to picture each subject of a standing decision: for a series, its middle frame."""
    for decision in _earlier(content):
        for name in (decision["sample"], decision["other"]) if not decision["undone"] else ():
            if name in rows.samples:
                yield name
            elif frames := rows.units.get(name):
                yield sorted(frames, key=lambda frame: frame["frame"])[len(frames) // 2]["sample_id"]


def decision_data(shown: Iterable[Row], content: Content) -> dict[str, Any]:
    subjects = Subjects(content.samples)
    pins = [(unit, subjects.mention(unit).pin) for unit in dict.fromkeys(sample["unit"] for sample in shown)]
    return {"columns": COLUMNS, "pins": pins, "decisions": _earlier(content)}


def _earlier(content: Content) -> list[Any]:
    return [] if content.decisions is None else content.decisions.to_dict("records")
