"""Time the audit of videos and of volumes against decoding alone, on phantoms.

    python -m benchmarks.series [VIDEOS [FRAMES]]

The default is VideoBUS's size, 188 videos and 25,272 frames, which takes about 7 GB of scratch space.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.timing import BUSDATA, audit_against
from busdata.phantoms.edits import apply_edits
from busdata.phantoms.files import write_json, write_nrrd
from busdata.phantoms.sweeps import draw_video, draw_volume

FRAME = (480, 600)
VOLUME = (330, 608, 865)
EVERY = 16  # one video in so many continues the one before, sharing half of its frames
EDITS = ([], ["jpeg"], ["crop", "gamma"])

DECODE = """
import sys, pathlib, concurrent.futures, os, numpy, PIL.Image
with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
    sum(pool.map(lambda path: numpy.asarray(PIL.Image.open(path)).size, pathlib.Path(sys.argv[1]).rglob("*.png")))
"""
PYNRRD = (
    "import sys, pathlib, nrrd; [nrrd.read(str(path))[0].shape for path in pathlib.Path(sys.argv[1]).rglob('*.nrrd')]"
)


def is_planted(number: int) -> bool:
    return number % EVERY == 1


def draw(root: Path, number: int, length: int) -> list[dict[str, object]]:
    """Write a video as RGB frames, as VideoBUS's are, and list them."""
    shift = length // 2 if is_planted(number) else 0
    frames = list(draw_video("benign", length + length // 2, FRAME, number - is_planted(number)))[
        shift : shift + length
    ]
    folder = root / f"rawframes/benign/x{number:016x}"
    folder.mkdir(parents=True)
    listed = []
    for index, frame in enumerate(frames):
        image = apply_edits(frame.image, EDITS[number % 3] if shift else [], np.random.default_rng(number))
        cv2.imwrite(str(folder / f"{index:06}.png"), cv2.merge([image] * 3), [cv2.IMWRITE_PNG_COMPRESSION, 2])
        name = {"id": number * length + index, "file_name": f"benign/{folder.name}/{index:06}.png"}
        listed.append(name | {"height": image.shape[0], "width": image.shape[1], "video_id": number, "frame_id": index})
    return listed


def build_videos(root: Path, videos: int, frames: int) -> None:
    with ProcessPoolExecutor() as pool:
        drawn = pool.map(draw, [root] * videos, range(videos), [-(-frames // videos)] * videos)
        images = [image for video in drawn for image in video]
    boxes = [{"image_id": image["id"], "category_id": 1, "bbox": [90, 70, 120, 80]} for image in images]
    names = [{"id": number, "name": f"benign/x{number:016x}"} for number in range(videos)]
    write_json(root / "imagenet_vid_train_15frames.json", {"videos": names, "images": images, "annotations": boxes})


def build_volume(root: Path, number: int) -> None:
    volume = draw_volume("benign", VOLUME, number)
    write_nrrd(root / f"images/case{number}.nrrd", volume.voxels)
    write_nrrd(root / f"masks/case{number}.nrrd", volume.mask.astype(np.uint8))


def peak_mib(*command: object) -> float:
    """Of the largest process."""
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    return usage.ru_maxrss / 1024 if status == 0 else float("nan")


def time_videos(scratch: Path, videos: int, frames: int) -> None:
    build_videos(scratch / "videos", videos, frames)
    print(f"{videos} videos, {len(list(scratch.glob('videos/*/*/*/*.png'))):,} frames")
    audit_against("decoding", DECODE, scratch / "videos", scratch / "video-manifests", rounds=1)
    pairs = pd.read_parquet(scratch / "video-manifests/pairs.parquet")
    found = {tuple(int(end.split("/")[-2][1:], 16) for end in pair) for pair in pairs[["a", "b"]].to_numpy()}
    planted = {(number - 1, number) for number in range(videos) if is_planted(number)}
    print(f"Found {len(found & planted)} of {len(planted)} planted runs, and {len(found - planted)} others.")


def time_volumes(scratch: Path) -> None:
    root = scratch / "volumes"
    for count in range(1, 9):
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
            pool.submit(build_volume, root, count).result()
        if count == 1:
            print("One volume of 865×608×330, with its mask")
            audit_against("pynrrd", PYNRRD, root, scratch / "volume-manifests", rounds=3)
        if count in (1, 4, 8):
            print(f"Peak memory with {count}: {peak_mib(*BUSDATA, 'audit', root, '-m', scratch / str(count)):.0f} MiB")


if __name__ == "__main__":
    sizes = [int(word) for word in sys.argv[1:]]
    videos = sizes[0] if sizes else 188
    with tempfile.TemporaryDirectory() as folder:
        time_volumes(Path(folder))
        time_videos(Path(folder), videos, sizes[1] if len(sizes) > 1 else videos * 25_272 // 188)
