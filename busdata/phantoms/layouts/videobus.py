"""VideoBUS: faulty boxes, a frame that no JSON lists, ids that repeat, and a second set of annotations."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle, groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from busdata.phantoms.datasets import TUMOURS, Layout, Scan, Truth
from busdata.phantoms.files import save_picture, write_json
from busdata.phantoms.sweeps import draw_video

LENGTH = 6  # frames in a video
CATEGORIES = {"benign": 1, "malignant": 2}
REVERSED, OUTSIDE, UNLISTED = 1, 2, 3  # by the frame's place in every hundred
FILES = {"train": ("imagenet_vid_train_15frames", "trainval"), "val": ("imagenet_vid_val", "test")}
REDRAWN_BY = 3  # pixels

Coco = dict[str, list[dict[str, Any]]]


def draw(count: int, rng: Generator) -> list[Scan]:
    scans = []
    for first, label in zip(range(0, count, LENGTH), cycle(TUMOURS)):
        scans += draw_frames(label, min(LENGTH, count - first), rng)
    return scans


def draw_frames(label: str, length: int, rng: Generator) -> list[Scan]:
    """Draw one video, under a name like the real ones."""
    seed = int(rng.integers(2**60, 2**63))
    return [Scan(frame, label, series=f"x{seed:x}") for frame in draw_video(label, length, seed=seed)]


def write(root: Path, scans: Iterable[Scan]) -> list[Truth]:
    """Write the frames and their COCO files. Every second video is for validation.

    A video's frames must come together and in order.
    """
    truths: list[Truth] = []
    cocos: dict[str, Coco] = {part: {"videos": [], "images": [], "annotations": []} for part in FILES}
    videos = groupby(scans, lambda scan: f"{scan.label}/{scan.series}")
    for (video, frames), part in zip(videos, cycle(FILES)):
        coco = cocos[part]
        coco["videos"].append({"id": len(coco["videos"]) + 1, "name": video})
        for index, scan in enumerate(frames):
            name = f"{video}/{index:06}.png"
            save_picture(scan.phantom.image, root / "rawframes" / name)
            truth = Truth.of(scan, f"rawframes/{name}", series=video, lesion_pixels=None)
            trap = len(truths) % 100
            if trap != UNLISTED:
                box = _annotate(coco, scan, name, index, trap)
                truth = replace(truth, box=box, part=part)
            truths.append(truth)
    for part, (first, redrawn) in FILES.items():
        write_json(root / f"{first}.json", cocos[part])
        write_json(root / f"{redrawn}.json", _redraw_boxes(cocos[part]))
    return truths


def _redraw_boxes(coco: Coco) -> Coco:
    annotations = []
    for annotation in coco["annotations"]:
        box = [side + REDRAWN_BY for side in annotation["bbox"]]
        annotations.append(annotation | {"bbox": box})
    return coco | {"annotations": annotations}


def _annotate(coco: Coco, scan: Scan, name: str, index: int, trap: int) -> tuple[int, int, int, int]:
    """List the frame and its box, and give that box as it is once mended."""
    number = len(coco["images"]) + 1
    rows, columns = scan.phantom.image.shape
    left, top, width, height = cv2.boundingRect(scan.phantom.mask.astype(np.uint8))
    right, bottom = left + width, top + height
    if trap == REVERSED:
        listed = [right, top, -width, height]
    elif trap == OUTSIDE:
        listed = [-5, top, right + 5, height]
        left = 0
    else:
        listed = [left, top, width, height]
    place = {"video_id": len(coco["videos"]), "frame_id": index}
    coco["images"].append({"id": number, "file_name": name, "height": rows, "width": columns, **place})
    box = {"category_id": CATEGORIES[scan.label], "bbox": listed}
    coco["annotations"].append({"id": number, "image_id": number, **box})
    return left, top, right, bottom


LAYOUT = Layout("videobus", "VideoBUS", draw, write)
