"""The one shape in which every reader and check reports a problem."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True)
class Check:
    severity: Severity
    title: str


# What is said of a frame that cannot be compared: when nothing vouches for it, when its series does, and when the
# user does. Only the first keeps a split from being called clean.
BLIND, BLIND_IN_SERIES, BLIND_BUT_KEPT = UNCOMPARED = "uncompared", "uncompared-frame", "uncompared-kept"
EXCLUDED_COPY = "excluded-copy"

# Only what cannot be used or checked is an error: a split excludes the samples that have one.
CHECKS = {
    "unreadable": Check("error", "Unreadable image"),
    "blank": Check("error", "Blank image"),
    BLIND: Check("error", "Image that cannot be compared"),
    BLIND_IN_SERIES: Check("error", "Frame that cannot be compared, in a series that can"),
    "mask-as-image": Check("error", "Mask among the images"),
    "unreadable-mask": Check("error", "Unreadable mask"),
    "mask-size": Check("error", "Mask that does not fit its image"),
    "excluded": Check("error", "Excluded by a decision"),
    EXCLUDED_COPY: Check("error", "Copy of an excluded image"),
    "duplicate": Check("warning", "Duplicates"),
    "label-conflict": Check("warning", "Duplicates with conflicting labels"),
    "mask-conflict": Check("warning", "Duplicates whose masks disagree"),
    "patient-conflict": Check("warning", "One frame under two patients"),
    "large-group": Check("warning", "Suspiciously large group"),
    "question": Check("warning", "Open question about patients"),
    "dummy-id": Check("warning", "One id on everybody"),
    "unfit-path": Check("warning", "Files that the pattern does not fit"),
    "missing-mask": Check("warning", "Missing mask"),
    "empty-mask": Check("warning", "Empty mask on a lesion"),
    "lesion-on-normal": Check("warning", "Lesion on a normal image"),
    "orphan": Check("warning", "File that belongs to no image"),
    "unsupported": Check("warning", "File in a format that is not read"),
    "missing-files": Check("warning", "Table rows without files"),
    "missing-row": Check("warning", "Image without a table row"),
    "shared-frames": Check("warning", "Series that share frames"),
    "gap": Check("warning", "Gap in a series"),
    "erratum": Check("warning", "Erratum of the publishers"),
    "annotation": Check("warning", "Annotations that are doubtful or unused"),
    "changed-decision": Check("warning", "Decision about pixels that have changed"),
    "unmatched-decision": Check("warning", "Decision that matches nothing"),
    "still-linked": Check("warning", "Rejected pair that others still join"),
    BLIND_BUT_KEPT: Check("info", "Kept although it cannot be compared"),
    "renamed-decision": Check("info", "Decisions that followed a new name"),
    "mended-boxes": Check("info", "Boxes that were mended"),
    "dropped-columns": Check("info", "Columns that identify patients"),
    "no-image": Check("info", "File that holds no image"),
    "repeated-files": Check("info", "Files that the release repeats"),
    "unknown-label": Check("info", "Label outside benign, malignant and normal"),
    "release-count": Check("info", "Counts differ from the release"),
}


@dataclass(frozen=True)
class Finding:
    """A problem found by `check`. Readers give a `path` alone; ingestion adds the dataset and the sample."""

    check: str
    message: str
    path: str | None = None
    sample_id: str | None = None
    other_id: str | None = None
    dataset: str | None = None

    @property
    def severity(self) -> Severity:
        return CHECKS[self.check].severity
