"""What somebody's own tables say about their images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from busdata.findings import Finding
from busdata.names import basename
from busdata.sources.record import Doubt, Label


@dataclass
class Facts:
    """What the tables say about one image: for each field its value, and the line that gave it."""

    values: dict[str, str] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    masks: list[str] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)  # the others, with their distinct values
    has_row: bool = False  # a row speaks for this image, and not just for others of its patient
    by_patient: bool = False  # a row was matched by patient, side and view
    inherited: bool = False  # the label is that of its breast or patient
    may_count_lesions: bool = False  # its patient is from a column such as `case`
    patient_table: str = ""  # the name of the table that gave its patient
    doubtful: bool = False  # a row names a mask or a label that may be its own, but could not be given to it


@dataclass
class Join:
    keep_columns: bool
    labels: Mapping[str, Label]  # the user's own words for them
    facts: dict[str, Facts] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    without_file: list[tuple[str, str]] = field(default_factory=list)  # the line, and its cell
    tables: list[str] = field(default_factory=list)
    has_patients: bool = False
    masks: set[str] = field(default_factory=set)  # all that the tables name, whether or not their image is known

    def about(self, image: str) -> Facts:
        return self.facts.setdefault(image, Facts())

    def add_masks(self, where: str, images: Sequence[str], masks: Sequence[str | None]) -> None:
        """None stands for a mask that is named but missing."""
        self.masks.update(filter(None, masks))
        for image in images:
            self.about(image).masks += filter(None, masks)
        if None in masks:
            self.doubt(where, images, "missing-files", "names a mask that is not here. Add it, or correct the name.")

    def doubt(self, where: str, images: Sequence[str], check: str, fault: str) -> None:
        self.findings.append(Finding(check, f"{basename(where)} {fault}", images[0]))
        for image in images:
            self.about(image).doubtful = True
