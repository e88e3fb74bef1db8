"""An export from start to end: choose the frames, name the cases, and write the pixels, the index and the card."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from busdata.errors import BusdataError
from busdata.exports import FORMATS
from busdata.exports.card import card, cautions, without_patients
from busdata.exports.cases import gather_cases, part_names
from busdata.exports.format import CARD, Bundle, Format
from busdata.exports.pixels import write_pixels
from busdata.exports.privacy import disguise, private_aliases
from busdata.exports.selection import select_frames
from busdata.exports.sheet import sheet
from busdata.sources.contents import LEFT_OUT, SHEET
from busdata.splits.split import Split
from busdata.spreadsheet import as_csv
from busdata.store.atomic import publishing
from busdata.store.folder import Store, keep_renamed
from busdata.store.tables import tally
from busdata.workspace import Workspace


@dataclass(frozen=True)
class Export:
    """What an export wrote, and what it left out."""

    format: str
    split: str
    path: Path  # of the folder that holds the data card
    cases: int  # image files: 2D images and whole volumes
    volumes: int
    parts: dict[str, int]  # cases in each part or fold
    supervision: dict[str, int]  # cases with a mask, with boxes alone and with neither
    left_out: dict[str, int]  # samples, by cause
    notes: tuple[str, ...]
    without_patients: tuple[str, ...]  # datasets for which the split is free of detected duplicates only
    aliases: dict[str, str]  # the names under which private datasets left
    renamed: Path | None  # the file, in the workspace, that leads from their cases' new names back to the samples
    rows: pd.DataFrame  # the cases as they left, indexed by their ids in the workspace


def write_export(
    workspace: Workspace, split: Split, datasets: Sequence[str], format: str, out: Path, slices: bool, keep_names: bool
) -> Export:
    """Write the samples of `datasets` in a certified split into the new folder `out`."""
    form, store = FORMATS[format], workspace.store
    subfolder = form.subfolder(out, split.name)
    _require_outside_data(out, workspace)
    frames, omitted = select_frames(workspace, split, datasets, form, slices)

    aliases = private_aliases(workspace.readings().values())
    cases = disguise(gather_cases(frames), aliases, lambda: store.key, keep_names)
    cases = _with_paths(cases, form)
    left_out = disguise(omitted.assign(name=""), aliases, lambda: store.key, keep_names)
    if keep_names:
        aliases = {}
    sources = {}
    digests = _split_digests(split)
    for name in sorted(set(frames["dataset"])):
        reading = workspace.readings()[name]
        exported_name = aliases.get(name, name)
        sources[exported_name] = reading.dataset.card
        digests[f"the samples of {exported_name}"] = reading.samples.digest

    masks = workspace.masks(frames)
    with publishing(out) as aside:
        bundle = Bundle(aside / subfolder, split.name, cases, sources, masks)
        write_pixels(bundle.folder, frames, cases, workspace, masks)
        warnings = cautions(cases, frames, len(workspace.audit().rejected))
        notes = _write_descriptions(bundle, form, warnings, left_out, digests)
        renamed = _keep_renamed(store, cases)
    return Export(
        format,
        split.name,
        out / subfolder,
        cases=len(cases),
        volumes=int(cases["slices"].count()),
        parts=tally(part_names(cases)),
        supervision=tally(cases["supervision"]),
        left_out=tally(omitted["omission"]),
        notes=tuple(notes),
        without_patients=without_patients(frames),
        aliases={name: alias for name, alias in aliases.items() if name in datasets},
        renamed=renamed,
        rows=cases,
    )


def _require_outside_data(out: Path, workspace: Workspace) -> None:
    """Refuse an `out` inside a dataset, unless it is in a workspace there, which is never read as data."""
    out = Path(os.path.realpath(out))  # resolve raises on a link loop
    shelter = workspace.store.root.resolve()
    for name, reading in workspace.readings().items():
        root = reading.tree.root
        if out.is_relative_to(root) and not (out.is_relative_to(shelter) and root in shelter.parents):
            raise BusdataError(
                f"{out} lies inside the dataset {name}, which would then hold every image twice. "
                f"Name a folder outside {root}."
            )


def _with_paths(cases: pd.DataFrame, form: Format) -> pd.DataFrame:
    """Add the path of each case's image and mask, and number the groups.

    Rows and groups follow the new names, since the order of private paths may be the alphabet of the patients.
    """
    cases = cases.sort_values("name")
    images, masks = form.place(cases)
    groups, _ = pd.factorize(cases["split_group"])
    return cases.assign(image=images, mask=masks.where(cases["supervision"] == "mask"), split_group=groups)


def _split_digests(split: Split) -> dict[str, str]:
    digests = {}
    if split.parameters.get("fingerprint"):
        digests["the split's fingerprint"] = split.parameters["fingerprint"]
    digests["the split's table"] = split.digest
    return digests


def _write_descriptions(
    bundle: Bundle, form: Format, warnings: Sequence[str], left_out: pd.DataFrame, digests: Mapping[str, str]
) -> list[str]:
    """Write all but the pixels, and return the notes of the card."""
    (bundle.folder / SHEET).write_bytes(sheet(bundle.cases))
    listed = left_out[["dataset", "sample_id", "omission"]].rename(columns={"omission": "cause"})
    (bundle.folder / LEFT_OUT).write_bytes(as_csv(listed.sort_values(["dataset", "cause", "sample_id"])))
    notes = [*form.index(bundle), *warnings]
    (bundle.folder / CARD).write_bytes(card(bundle, form.title, notes, left_out, digests))
    return notes


def _keep_renamed(store: Store, cases: pd.DataFrame) -> Path | None:
    """Keep in the workspace the way back from the private cases' new names, if there are any."""
    names = cases["name"][cases["sample_id"].isna()]
    if names.empty:
        return None
    return keep_renamed(store, as_csv(pd.DataFrame({"name": names, "sample_id": names.index})))
