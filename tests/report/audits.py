"""Audits made by hand, for the report to show."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa

from busdata.findings import CHECKS
from busdata.phantoms.tissue import draw_phantom
from busdata.report import Content
from busdata.store import schemas

IDENTITY = [1, 0, 0, 0, 1, 0]
PHANTOM = draw_phantom("malignant", seed=2)


def jpeg(image):
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def table(schema, rows):
    columns = pa.Table.from_pylist(rows, pa.schema(schema.columns))
    return columns.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


class Audit:
    def __init__(self):
        self.samples, self.pairs, self.groups, self.findings, self.phantoms = [], [], [], [], {}

    def sample(self, sample_id, group=None, phantom=PHANTOM, **columns):
        dataset, path = sample_id.split("/", 1)
        height, width = phantom.image.shape
        known = {"dataset": dataset, "path": path, "height": height, "width": width, "pixel_hash": sample_id}
        self.samples.append({"sample_id": sample_id, "label": "benign", "mask_hash": "0", **known, **columns})
        self.groups.append({"sample_id": sample_id, "duplicate_group": -len(self.samples) if group is None else group})
        self.phantoms[sample_id] = phantom

    def series(self, name, length, **columns):
        for frame in range(length):
            self.sample(f"{name}#{frame}", series_id=name.replace("/", ":", 1), frame_index=frame, **columns)

    def share(self, a, a_frames, b, b_frames):
        for first, second in zip(a_frames, b_frames, strict=True):
            self.pair(*sorted([f"{a}#{first}", f"{b}#{second}"]))
        self.finding("shared-frames", f"{a}#{a_frames[0]}", f"{b}#{b_frames[0]}")

    def pair(self, a, b, kind="copy", transform=IDENTITY, **columns):
        self.pairs.append({"a": a, "b": b, "kind": kind, "score": 0.9, "transform": transform, **columns})

    def chain(self, group, ids, kind="copy", **columns):
        for sample_id in ids:
            self.sample(sample_id, group, **columns)
        for a, b in pairwise(ids):
            self.pair(a, b, kind)
        self.finding("duplicate", ids[0])

    def finding(self, check, sample_id=None, other_id=None, **columns):
        dataset, path = sample_id.split("/", 1) if sample_id else (None, None)
        about = {"sample_id": sample_id, "other_id": other_id, "dataset": dataset, "path": path}
        message = f"{check} in {sample_id}"
        self.findings.append(
            {"check": check, "severity": CHECKS[check].severity, "message": message, **about, **columns}
        )

    def outlines(self, sample_id):
        mask = np.uint8(self.phantoms[sample_id].mask)
        return [contour[:, 0] for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]]

    def content(self, **changes):
        content = Content(
            table(schemas.SAMPLES, self.samples),
            table(schemas.PAIRS, self.pairs),
            table(schemas.GROUPS, self.groups),
            table(schemas.FINDINGS, self.findings),
            method="default",
            random_leak=0.38,
            random_leak_with_patients=0.52,
            redundant=3,
            preview=lambda sample_id: jpeg(self.phantoms[sample_id].image),
            outlines=self.outlines,
        )
        return replace(content, **changes)


def video_audit():
    """A video with a shifted copy, a reversed one and a still; a video with blank frames; and two stills."""
    audit = Audit()
    audit.series("set/a", 100, patient_id="set:P1", supervision="box", boxes=[[10, 20, 51, 61]], mask_hash=None)
    audit.series("set/b", 50, label="malignant")
    audit.series("set/c", 20)
    audit.share("set/a", range(30, 70), "set/b", range(40))
    audit.share("set/a", range(80, 100), "set/c", range(19, -1, -1))
    audit.finding("label-conflict", "set/a#30", "set/b#0")
    audit.sample("set/0.png")
    audit.pair("set/0.png", "set/a#12")
    audit.series("set/d", 60)
    for frame in [*range(2, 30), 59]:
        audit.finding("blank", f"set/d#{frame}")
    audit.chain(1, ["set/x.png", "set/y.png"], "same-view")
    return audit


def mixed_audit():
    """Three groups in two datasets, the last with a conflict, and three findings outside them."""
    audit = Audit()
    audit.chain(1, ["open/a.png", "open/b.png", "open/c.png"], "identical", pixel_hash="same")
    audit.pair("open/a.png", "open/c.png", "identical")
    audit.chain(2, ["clinic/d.png", "clinic/e.png"], "same-view", patient_id="clinic:P7")
    audit.sample("clinic/f.png", 3, patient_id="clinic:P8")
    audit.sample("open/g.png", 3, label="malignant")
    audit.pair("clinic/f.png", "open/g.png", overlap=1.0, mask_dice=0.0)
    audit.finding("label-conflict", "clinic/f.png", "open/g.png")
    audit.sample("open/h.png", label="normal")
    audit.finding("lesion-on-normal", "open/h.png")
    audit.sample("open/i.png", label=None, pixel_hash=None, mask_hash=None, width=None, height=None)
    audit.finding("unreadable", "open/i.png")
    audit.finding("orphan", dataset="open", path="stray_mask.png")
    return audit
