"""VideoBUS: faulty boxes, a frame that no JSON lists, ids that repeat, and a second set of annotations."""

from collections.abc import Iterable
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
    lengths = [min(LENGTH, count - first) for first in range(0, count, LENGTH)]
    return [scan for length, label in zip(lengths, cycle(TUMOURS)) for scan in draw_frames(label, length, rng)]


def draw_frames(label: str, length: int, rng: Generator) -> list[Scan]:
    """One video, under a name like the real ones."""
    seed = int(rng.integers(2**60, 2**63))
    return [Scan(frame, label, series=f"x{seed:x}") for frame in draw_video(label, length, seed=seed)]


def write(root: Path, scans: Iterable[Scan]) -> list[Truth]:
    """A video's frames come together and in order. Every second video is for validation."""
    truths: list[Truth] = []
    cocos: dict[str, Coco] = {part: {"videos": [], "images": [], "annotations": []} for part in FILES}
    videos = groupby(scans, lambda scan: f"{scan.label}/{scan.series}")
    for (video, frames), part in zip(videos, cycle(FILES)):
        cocos[part]["videos"].append({"id": len(cocos[part]["videos"]) + 1, "name": video})
        for index, scan in enumerate(frames):
            name, trap = f"{video}/{index:06}.png", len(truths) % 100
            save_picture(scan.phantom.image, root / "rawframes" / name)
            box = None if trap == UNLISTED else _annotate(cocos[part], scan, name, index, trap)
            listed = {"box": box, "part": part} if box else {}
            truths.append(Truth.of(scan, f"rawframes/{name}", series=video, lesion_pixels=None, **listed))
    for part, (first, redrawn) in FILES.items():
        write_json(root / f"{first}.json", cocos[part])
        moved = [one | {"bbox": [side + REDRAWN_BY for side in one["bbox"]]} for one in cocos[part]["annotations"]]
        write_json(root / f"{redrawn}.json", cocos[part] | {"annotations": moved})
    return truths


def _annotate(coco: Coco, scan: Scan, name: str, index: int, trap: int) -> tuple[int, int, int, int]:
    """List the frame and its box, and give that box as it is once mended."""
    number, (rows, columns) = len(coco["images"]) + 1, scan.phantom.image.shape
    left, top, width, height = cv2.boundingRect(scan.phantom.mask.astype(np.uint8))
    start, span = {REVERSED: (left + width, -width), OUTSIDE: (-5, left + width + 5)}.get(trap, (left, width))
    place = {"video_id": len(coco["videos"]), "frame_id": index}
    coco["images"].append({"id": number, "file_name": name, "height": rows, "width": columns, **place})
    box = {"category_id": CATEGORIES[scan.label], "bbox": [start, top, span, height]}
    coco["annotations"].append({"id": number, "image_id": number, **box})
    return 0 if trap == OUTSIDE else left, top, left + width, top + height


LAYOUT = Layout("videobus", "VideoBUS", draw, write)
