"""A grouping follows one field through all the paths, such as the first unknown word, or the number after `patient`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from busdata.names import loose_id
from busdata.sources.folder.fields import Spans
from busdata.sources.labels import MOST_CLASSES


class Certainty(IntEnum):
    """Why a grouping is beyond doubt, the weakest first."""

    DOUBTFUL = 0
    CLIP = 1  # video3_frame0001
    SHAPE = 2  # many small groups by the first field that varies, or one image and its edits
    NUMBER = 3  # case_07, or a hospital's number: a patient's, or that of one of her lesions or exams
    PATIENT = 4  # patient_07, P07


Meaning = Literal["patient", "series"]


@dataclass(frozen=True)
class Grouping:
    """For each path that has them, the fields that make its id."""

    spans: Mapping[str, Spans]
    ids: Mapping[str, str]  # by path, in the spelling by which they are compared
    sizes: Sequence[int]  # of its groups
    meaning: Meaning = "patient"
    certainty: Certainty = Certainty.DOUBTFUL
    raises_doubt: bool = True  # otherwise it is only offered, where another grouping has raised the question
    joins_patients: bool = True  # it could be one woman under several ids, as a date or a counter could not
    is_id: bool = False  # its values could be ids even where no two files share one, as a counter's could not
    counts_frames: bool = False  # as in frame0007; it is offered only if nothing else is
    narrower: Callable[[], list["Grouping"]] = list  # other ways to read it, worked out only for a question

    @property
    def repeats(self) -> bool:
        return len(self.sizes) < len(self.spans)

    @property
    def is_many(self) -> bool:
        return len(self.sizes) > MOST_CLASSES


def ids_and_sizes(spans_by_path: Mapping[str, Spans]) -> tuple[dict[str, str], list[int]]:
    ids = {path: _id(spans) for path, spans in spans_by_path.items()}
    return ids, list(Counter(ids.values()).values())


def _id(spans: Spans) -> str:
    if len(spans) == 1 and spans[0].field.kind == "number":  # by far the commonest, and so worth the shortcut
        return spans[0].field.text.lstrip("0") or "0"
    return loose_id(" ".join(span.field.text for span in spans))


def mostly_repeats(grouping: Grouping) -> bool:
    return 2 * grouping.sizes.count(1) <= len(grouping.spans)
