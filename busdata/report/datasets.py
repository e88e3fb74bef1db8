"""The table of datasets, as HTML. A video or volume counts once, but for its number of frames."""

from collections import Counter
from html import escape

from busdata.report.rows import Rows


def dataset_table(rows: Rows) -> str:
    columns = _columns(rows)
    lines = []
    for name in sorted({sample["dataset"] for sample in rows.samples.values()}):
        cells = "".join(f"<td>{_cell(title, counts[name])}</td>" for title, counts in columns.items())
        lines.append(f'<tr><th scope="row">{escape(name)}</th>{cells}</tr>')
    titles = "".join(f"<th>{title}</th>" for title in ("Dataset", *columns))
    caption = "<caption>From the labels onwards, a video or volume counts once.</caption>" if rows.series else ""
    return f"{caption}<thead><tr>{titles}</tr></thead><tbody>{''.join(lines)}</tbody>"


def _cell(title: str, count: int) -> str:
    return "unknown" if title == "Patients" and not count else f"{count:,}"


def _columns(rows: Rows) -> dict[str, Counter[str]]:
    """Each column's counts by dataset."""
    home = {unit: samples[0]["dataset"] for unit, samples in rows.units.items()}
    samples, series = rows.samples.values(), rows.series
    patients = {(sample["dataset"], sample["patient_id"]) for sample in samples if sample["patient_id"]}
    labels = {unit: {sample["label"] for sample in own} - {None} for unit, own in rows.units.items()}
    outlined = {sample["unit"] for sample in samples if sample["mask_hash"] or sample["supervision"] == "box"}
    across = [group for group in rows.groups if len({home[unit] for unit in group.units}) > 1]
    sizes = {"Stills" if series else "Images": Counter(home[unit] for unit in home.keys() - series)}
    if series:
        sizes["Series"] = Counter(home[unit] for unit in series)
        sizes["Frames in series"] = Counter(sample["dataset"] for sample in samples if sample["unit"] in series)
    return sizes | {
        "Patients": Counter(dataset for dataset, _ in patients),
        **{
            label.title(): Counter(home[unit] for unit in home if label in labels[unit])
            for label in ("benign", "malignant", "normal")
        },
        "No label": Counter(home[unit] for unit in home if not labels[unit]),
        "With a mask or box": Counter(home[unit] for unit in outlined),
        "With a duplicate": Counter(home[unit] for group in rows.groups for unit in group.units),
        "Also in another dataset": Counter(home[unit] for group in across for unit in group.units),
        "Errors": Counter(finding["dataset"] for finding in rows.findings if finding["severity"] == "error"),
        "Warnings": Counter(finding["dataset"] for finding in rows.findings if finding["severity"] == "warning"),
    }
