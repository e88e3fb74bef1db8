"""Count what the top of the report states: its headline, its four figures, and the table of datasets."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from busdata.checks.samples import errors_by_sample, samples_with
from busdata.findings import UNCOMPARED
from busdata.report.content import AuditRows, Content
from busdata.report.groups import CONFLICTS, Group
from busdata.wording import counted


@dataclass(frozen=True)
class AuditVerdict:
    """The facts that `templates/report.html` puts into words."""

    headline: str
    has_series: bool
    has_faults: bool  # some finding is a warning or an error
    whole_leak: float  # the share of a random split's test images with a duplicate, patient or series in training
    duplicate_leak: float  # the share with a duplicate there
    redundant: int  # samples that are a further copy of a frame
    groups: int
    conflicts: int  # groups that disagree on label, mask or patient
    unusable: int  # samples with an error
    unreadable: int  # samples without pixels
    uncompared: int  # samples with too little texture for their copies to be found
    datasets: list[str]
    without_patients: list[str]  # the datasets in which some sample has no patient id
    columns: dict[str, Counter[str]]  # of the table of datasets: by title, the count for each dataset


def summarise(rows: AuditRows, content: Content) -> AuditVerdict:
    samples = rows.samples.values()
    return AuditVerdict(
        headline=_headline(rows),
        has_series=bool(rows.series),
        has_faults=any(finding["severity"] != "info" for finding in rows.findings),
        whole_leak=content.random_leak_with_patients,
        duplicate_leak=content.random_leak,
        redundant=content.redundant,
        groups=len(rows.groups),
        conflicts=sum(map(_has_conflict, rows.groups)),
        unusable=errors_by_sample(content.samples, content.findings)["sample_id"].nunique(),
        unreadable=sum(not sample["pixel_hash"] for sample in samples),
        uncompared=len(samples_with(content.findings, *UNCOMPARED)),
        datasets=sorted({sample["dataset"] for sample in samples}),
        without_patients=sorted({sample["dataset"] for sample in samples if sample["patient_id"] is None}),
        columns=_dataset_columns(rows),
    )


def _has_conflict(group: Group) -> bool:
    return any(finding["check"] in CONFLICTS for finding in group.findings)


def _headline(rows: AuditRows) -> str:
    """Say how many series share frames, and how many stills have a duplicate."""
    series = rows.series
    stills = rows.units.keys() - series
    all_series = counted(len(series), "series", "series")
    all_stills = counted(len(stills), "still" if series else "image")
    if not rows.groups:
        if series and stills:
            return f"No duplicates were detected in {all_series} and {all_stills}"
        return f"No duplicates were detected in {all_series if series else all_stills}"

    linked: set[str] = set()
    for group in rows.groups:
        linked.update(group.units)
    claims = []
    if series:
        count = len(series & linked)
        claims.append(f"{count:,} of {all_series} {'shares' if count == 1 else 'share'} frames")
    if stills:
        count = len(stills & linked)
        claims.append(f"{count:,} of {all_stills} {'has' if count == 1 else 'have'} a duplicate")
    return ", and ".join(claims)


def _dataset_columns(rows: AuditRows) -> dict[str, Counter[str]]:
    """Count each column of the table by dataset. A video or volume counts once, but for its number of frames."""
    dataset_of = {unit: samples[0]["dataset"] for unit, samples in rows.units.items()}

    def by_dataset(units: Iterable[str]) -> Counter[str]:
        return Counter(dataset_of[unit] for unit in units)

    series = rows.series
    patients, outlined = set(), set()
    frames: Counter[str] = Counter()
    labelled: dict[str, set[str]] = defaultdict(set)
    for sample in rows.samples.values():
        if sample["unit"] in series:
            frames[sample["dataset"]] += 1
        if sample["patient_id"]:
            patients.add((sample["dataset"], sample["patient_id"]))
        if sample["label"] is not None:
            labelled[sample["label"]].add(sample["unit"])
        if sample["mask_hash"] or sample["supervision"] == "box":
            outlined.add(sample["unit"])

    duplicated, across_datasets = [], []
    for group in rows.groups:
        duplicated += group.units
        if len({dataset_of[unit] for unit in group.units}) > 1:
            across_datasets += group.units

    stills = by_dataset(rows.units.keys() - series)
    if series:
        sizes = {"Stills": stills, "Series": by_dataset(series), "Frames in series": frames}
    else:
        sizes = {"Images": stills}
    return sizes | {
        "Patients": Counter(dataset for dataset, _ in patients),
        "Benign": by_dataset(labelled["benign"]),
        "Malignant": by_dataset(labelled["malignant"]),
        "Normal": by_dataset(labelled["normal"]),
        "No label": by_dataset(set(rows.units).difference(*labelled.values())),
        "With a mask or box": by_dataset(outlined),
        "With a duplicate": by_dataset(duplicated),
        "Also in another dataset": by_dataset(across_datasets),
        "Errors": _findings_by_dataset(rows, "error"),
        "Warnings": _findings_by_dataset(rows, "warning"),
    }


def _findings_by_dataset(rows: AuditRows, severity: str) -> Counter[str]:
    return Counter(finding["dataset"] for finding in rows.findings if finding["severity"] == severity)
