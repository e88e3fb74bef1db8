"""The columns of every stored table, and the order of its rows."""

from dataclasses import dataclass

import pyarrow as pa

FORMAT_VERSION = 2

TEXT, INTEGER, REAL, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()


@dataclass(frozen=True)
class Schema:
    """A kind of table. Rows are sorted by `order`; a column that is not listed is the source's own, and is text."""

    kind: str
    order: tuple[str, ...]
    columns: dict[str, pa.DataType]
    remedy: str = "Run busdata audit to rebuild it."  # for a damaged file


SAMPLES = Schema(
    "samples",
    ("sample_id",),
    {
        "sample_id": TEXT,
        "dataset": TEXT,
        "path": TEXT,
        "series_id": TEXT,
        "frame_index": INTEGER,
        "patient_id": TEXT,
        "patient_guessed": FLAG,  # the patient is from a pattern that busdata chose
        "links": pa.list_(TEXT),  # hashed ids that also mean one patient, such as a DICOM study's
        "side": TEXT,
        "view": TEXT,
        "organ": TEXT,
        "label": TEXT,
        "source_label": TEXT,
        "supervision": TEXT,
        "height": INTEGER,
        "width": INTEGER,
        "lesion_pixels": INTEGER,
        "spacing_row_mm": REAL,
        "spacing_col_mm": REAL,
        "spacing_slice_mm": REAL,
        "mask_paths": pa.list_(TEXT),
        "boxes": pa.list_(pa.list_(INTEGER)),  # [left, top, right, bottom] of each lesion, the end exclusive
        "blank": FLAG,
        "comparable": FLAG,  # an edited copy of the frame could be found; null when it is blank or unreadable
        "phash": TEXT,
        "file_hash": TEXT,
        "pixel_hash": TEXT,  # null when the image is unreadable
        "mask_hash": TEXT,  # null without a usable mask
    },
    "Delete it, then run busdata ingest on that dataset again.",
)
OFFICIAL = Schema(
    "official",
    ("scheme", "round", "sample_id"),
    {"sample_id": TEXT, "scheme": TEXT, "round": INTEGER, "part": TEXT},
)
PAIRS = Schema(
    "pairs",
    ("a", "b"),
    {
        "a": TEXT,
        "b": TEXT,
        "kind": TEXT,  # identical, copy or same-view
        "score": REAL,
        "transform": pa.list_(REAL),  # the 2×3 matrix, by rows, from (x, y) in a to (x, y) in b; null under pHash
        "overlap": REAL,  # the share of the smaller scan field that both frames show
        "mask_dice": REAL,  # of the aligned masks, where both frames have one
        "decision": TEXT,  # the user's: confirmed or rejected, which binds nothing
    },
)
GROUPS = Schema("groups", ("sample_id",), {"sample_id": TEXT, "duplicate_group": INTEGER, "split_group": INTEGER})
FINDINGS = Schema(
    "findings",
    ("severity", "check", "dataset", "path", "sample_id", "other_id", "message"),
    {
        "check": TEXT,
        "severity": TEXT,
        "dataset": TEXT,
        "sample_id": TEXT,
        "other_id": TEXT,
        "path": TEXT,
        "message": TEXT,
    },
)
SPLIT = Schema(
    "split",
    ("sample_id",),
    {
        "sample_id": TEXT,
        "part": TEXT,
        "fold": INTEGER,
        "reason": TEXT,
        "pixel_hash": TEXT,  # this and the next as they were when the split was made
        "annotation_hash": TEXT,
        "listed_group": INTEGER,  # shared by the samples that the ids in a fixed split's own table link
    },
    "Restore it from a backup, or make it again with busdata split --force.",
)
