"""The top of the page, as HTML: what was found in plain words, what to do next, and the table of datasets."""

from collections import Counter, defaultdict
from html import escape

from busdata.duplicates.groups import count_redundant
from busdata.report.content import Content
from busdata.report.rows import CONFLICTS, Row, Rows
from busdata.wording import counted

LABELS = ("benign", "malignant", "normal")


def headline(rows: Rows) -> str:
    duplicated = sum(len(group.members) for group in rows.groups)
    if duplicated:
        return f"{duplicated:,} of {len(rows.samples):,} images have a duplicate"
    return f"No duplicates were detected in {counted(len(rows.samples), 'image')}"


def figures(rows: Rows, content: Content) -> str:
    conflicts = sum(any(finding["check"] in CONFLICTS for finding in group.findings) for group in rows.groups)
    errors = len({row["sample_id"] or row["path"] for row in rows.findings if row["severity"] == "error"})
    redundant = count_redundant(content.samples, content.pairs)
    leak = "In a random 80/20 split, this share of the test images would have a duplicate in training."
    if percent(content.random_leak_with_patients) != percent(content.random_leak):
        leak += f" Counting images of the same patient, {percent(content.random_leak_with_patients)} would leak."
    copies = "Images that repeat a frame held by another file. Other frames of one view are not counted."
    disagree = f"Groups whose images disagree on label, mask or patient, out of {len(rows.groups):,} in all."
    tiles = [
        (percent(content.random_leak), "would leak", leak, content.random_leak_with_patients),
        (f"{redundant:,}", "redundant", copies, redundant),
        (f"{conflicts:,}", "in conflict", disagree, conflicts),
        (f"{errors:,}", "unusable", "Images whose pixels or mask cannot be used. Splits leave them out.", errors),
    ]
    return "".join(
        f'<li class="{"alert" if alert else "calm"}"><b>{figure}</b> <strong>{name}</strong> <p>{text}</p></li>'
        for figure, name, text, alert in tiles
    )


def next_steps(rows: Rows, content: Content) -> str:
    if content.method == "phash":
        return "<li>Run <code>busdata audit</code> without <code>--method phash</code>, to prove each pair.</li>"
    steps = [
        "Run <code>busdata split main</code>. It keeps each group, and each known patient, within one part.",
        "Run <code>busdata leaks main</code> to check that split independently.",
    ]
    if any(finding["severity"] != "info" for finding in rows.findings):
        steps.insert(0, "Read the findings below, and correct the labels, masks and files that are wrong.")
    return "".join(f"<li>{step}</li>" for step in steps)


def limits(rows: Rows) -> str:
    notes = []
    if unknown := sorted({sample["dataset"] for sample in rows.samples.values() if not sample["patient_id"]}):
        notes.append(
            f"Patient ids are missing in <b>{escape(', '.join(unknown))}</b>. There a split is free of "
            "<em>detected</em> duplicates only: different views of one patient may still fall on both sides."
        )
    if unread := sum(not sample["pixel_hash"] for sample in rows.samples.values()):
        notes.append(f"{counted(unread, 'image')} could not be read, and so could not be compared.")
    notes.append(
        "File paths and text burned into the pictures can still identify a patient. Share this page with care."
    )
    return "".join(f"<li>{note}</li>" for note in notes)


def caution(content: Content) -> str:
    if content.method != "phash":
        return ""
    return (
        '<p class="caution">This audit compared perceptual hashes only, and <b>certifies nothing</b>. '
        "It misses most cropped, mirrored and turned copies, and none of its pairs is proven by alignment.</p>"
    )


def dataset_rows(rows: Rows) -> str:
    samples: dict[str, list[Row]] = defaultdict(list)
    for sample in rows.samples.values():
        samples[sample["dataset"]].append(sample)
    groups = [Counter(rows.samples[member]["dataset"] for member in group.members) for group in rows.groups]
    findings = Counter((finding["dataset"], finding["severity"]) for finding in rows.findings)
    lines = []
    for name, own in sorted(samples.items()):
        labels = Counter(sample["label"] for sample in own)
        patients = len({sample["patient_id"] for sample in own} - {None})
        counts = [
            len(own),
            patients or None,
            *(labels[label] for label in (*LABELS, None)),
            sum(bool(sample["mask_hash"]) for sample in own),
            sum(group[name] for group in groups),
            sum(group[name] for group in groups if len(group) > 1),
            findings[name, "error"],
            findings[name, "warning"],
        ]
        cells = "".join("<td>unknown</td>" if count is None else f"<td>{count:,}</td>" for count in counts)
        lines.append(f'<tr><th scope="row">{escape(name)}</th>{cells}</tr>')
    return "".join(lines)


def percent(share: float) -> str:
    """A leak is never rounded to none."""
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"
