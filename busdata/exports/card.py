"""Write the data card: what an export holds and lacks, where it came from, and how far it can be trusted."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from busdata import __version__
from busdata.duplicates.groups import lacks_patient
from busdata.exports.cases import part_names
from busdata.exports.format import Bundle
from busdata.ingestion.samples import SPACINGS
from busdata.sources.contents import LEFT_OUT, SHEET
from busdata.wording import counted

MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$]")
ANNOTATIONS = {"mask": "With a mask", "box": "Box-only", "none": "Unannotated"}


def card(bundle: Bundle, title: str, notes: Sequence[str], left_out: pd.DataFrame, digests: Mapping[str, str]) -> bytes:
    """The card, as Markdown."""
    cases = bundle.cases
    sections = [
        f"# {_text(bundle.split)}",
        f"A split exported as {title} by busdata {__version__}. Images are 8-bit grey; masks are 0, and 1 in a lesion. "
        f"{SHEET} describes each case.",
        *notes,
        _parts(cases),
        "## Leaks",
        _verdict(cases),
        "## Sources",
        _sources(bundle),
        "## Left out",
        _left_out(left_out),
        "## Digests",
        _table(["Of", "Digest"], digests.items()),
    ]
    return ("\n\n".join(sections) + "\n").encode()


def without_patients(cases: pd.DataFrame) -> tuple[str, ...]:
    """The datasets in which some cases have no patient id."""
    return tuple(sorted(set(cases["dataset"][lacks_patient(cases)])))


def cautions(cases: pd.DataFrame, frames: pd.DataFrame, rejected: int) -> list[str]:
    """Notes on what the files alone would hide. `frames` are those that are exported."""
    volumes = cases[cases["slices"].notna()]
    blank = frames["blank"][frames["volume"].notna()].sum()
    uncompared = frames["comparable"][frames["volume"].notna()].isin([False]).sum()
    black = volumes["slices"].sum() - frames["volume"].count()
    unknown = volumes[list(SPACINGS)].isna().any(axis=1).sum()
    apart = frames["sliced"].sum()
    notes = []
    if rejected:
        notes.append(f"The leak check ignores {counted(rejected, 'detected pair')} that the split's maker rejected.")
    if blank:
        notes.append(f"Kept in their volumes as they are: {counted(blank, 'blank slice')}.")
    if uncompared:
        notes.append(f"Kept in their volumes, with too little texture to be compared: {counted(uncompared, 'slice')}.")
    if black:
        notes.append(
            f"Black in both image and mask, to keep distances true: {counted(black, 'excluded or missing slice')}."
        )
    if unknown:
        notes.append(f"An unknown spacing is written as 1 mm in {counted(unknown, 'volume')}; {SHEET} leaves it blank.")
    if apart:
        notes.append(f"As 2D images, since their volumes lack masks for some slices: {counted(apart, 'slice')}.")
    if cases["sample_id"].hasnans:
        notes.append("Private files and ids are renamed, but text burned into an image can still name a patient.")
    return notes


def _parts(cases: pd.DataFrame) -> str:
    rows = []
    for part, own in cases.groupby(part_names(cases)):
        counts = [(own["supervision"] == kind).sum() for kind in ANNOTATIONS]
        rows.append([part, len(own), *counts])
    return _table(["Part", "Cases", *ANNOTATIONS.values()], rows)


def _verdict(cases: pd.DataFrame) -> str:
    verdict = "At export, the leak check found no duplicate, patient or series in two parts or folds."
    anonymous = _text(", ".join(without_patients(cases)))
    if anonymous:
        verdict += f" Patient ids are missing in {anonymous}, so the split is free of detected duplicates only."
    return verdict


def _sources(bundle: Bundle) -> str:
    counts = bundle.cases["dataset"].value_counts()
    rows = []
    for name, source in bundle.sources.items():
        licence = source.licence or "not stated"
        rows.append([name, source.title, counts[name], licence, source.citation or "", source.download or ""])
    return _table(["Dataset", "Source", "Cases", "Licence", "Cite", "Available from"], rows)


def _left_out(left_out: pd.DataFrame) -> str:
    if left_out.empty:
        return "No sample of these datasets."
    rows = left_out.groupby(["dataset", "omission"]).size().reset_index().to_numpy().tolist()
    return f"{_table(['Dataset', 'Cause', 'Samples'], rows)}\n\n{LEFT_OUT} lists them."


def _table(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = []
    for row in (headers, ["---"] * len(headers), *rows):
        cells = [_text(str(cell)) for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _text(text: str) -> str:
    """Escape a text, so that it lies on one line and is never taken for markup."""
    return MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
