"""The top of the page, as HTML: what was found in plain words, and what to do next."""

from html import escape

from busdata.checks.samples import errors_by_sample
from busdata.duplicates.groups import count_redundant
from busdata.report.content import Content
from busdata.report.rows import CONFLICTS, Rows
from busdata.wording import counted


def headline(rows: Rows) -> str:
    linked, series = {unit for group in rows.groups for unit in group.units}, rows.series
    stills, noun = rows.units.keys() - series, "still" if series else "image"
    if not linked:
        kinds = [counted(len(series), "series", "series")] * bool(series)
        kinds += [counted(len(stills), noun)] * bool(stills or not series)
        return f"No duplicates were detected in {' and '.join(kinds)}"
    claims = [
        (series, counted(len(series), "series", "series"), "shares frames", "share frames"),
        (stills, counted(len(stills), noun), "has a duplicate", "have a duplicate"),
    ]
    return ", and ".join(
        f"{len(units & linked):,} of {total} {one if len(units & linked) == 1 else several}"
        for units, total, one, several in claims
        if units
    )


def figures(rows: Rows, content: Content) -> str:
    conflicts = sum(any(finding["check"] in CONFLICTS for finding in group.findings) for group in rows.groups)
    errors = errors_by_sample(content.samples, content.findings)["sample_id"].nunique()
    redundant = count_redundant(content.samples, content.pairs)
    images = "Frames and stills" if rows.series else "Images"
    share, leak = _leak(rows, content)
    copies = f"{images} that repeat one held by another file. Other frames of one view are not counted."
    disagree = f"Groups that disagree on label, mask or patient, out of {len(rows.groups):,} in all."
    tiles = [
        (percent(share), "would leak", leak, share),
        (f"{redundant:,}", "redundant", copies, redundant),
        (f"{conflicts:,}", "in conflict", disagree, conflicts),
        (
            f"{errors:,}",
            "unusable",
            f"{images} that cannot be used, or that you excluded. Splits leave them out.",
            errors,
        ),
    ]
    return "".join(
        f'<li class="{"alert" if alert else "calm"}"><b>{figure}</b> <strong>{name}</strong> <p>{text}</p></li>'
        for figure, name, text, alert in tiles
    )


def _leak(rows: Rows, content: Content) -> tuple[float, str]:
    """The whole leak leads: in videos, and where patients have several images, duplicates are its lesser part."""
    whole, duplicates = content.random_leak_with_patients, content.random_leak
    split = "In a random 80/20 split, this share of the test images would have"
    if percent(whole) == percent(duplicates):
        return whole, f"{split} a duplicate in training."
    kin = "series or patient" if rows.series else "patient"
    return whole, f"{split} their {kin}, or a duplicate, in training. Duplicates alone: {percent(duplicates)}."


def next_steps(rows: Rows, content: Content) -> str:
    if content.method == "phash":
        return "<li>Run <code>busdata audit</code> without <code>--method phash</code>, to prove each pair.</li>"
    steps = [
        "Run <code>busdata split main</code>. It keeps each group, series and known patient within one part.",
        "Run <code>busdata leaks main</code> to check that split independently.",
    ]
    if any(finding["severity"] != "info" for finding in rows.findings):
        steps.insert(
            0, "Read the findings below, and correct what is wrong: in the files, or by decisions on this page."
        )
    return "".join(f"<li>{step}</li>" for step in steps)


def limits(rows: Rows) -> str:
    notes = []
    anonymous = (sample for sample in rows.samples.values() if sample["patient_id"] is None)
    if unknown := sorted({sample["dataset"] for sample in anonymous}):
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


def percent(share: float) -> str:
    """A leak is never rounded to none."""
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"
