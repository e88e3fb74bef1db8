"""Small datasets on disk, and what tests read back from an audit."""

from functools import cache
from itertools import combinations

import numpy as np
from PIL import Image

from busdata.phantoms.sweeps import draw_video
from busdata.phantoms.tissue import draw_phantom


@cache
def phantom(seed, label="benign", frame=0):
    return draw_phantom(label, (200, 260), seed, frame=frame)


@cache
def video(seed, length=40):
    return [frame.image for frame in draw_video("benign", length, (160, 200), seed)]


def sliver(seed):
    """A frame that is not blank, and has too little tissue to be compared: the tip of a sweep."""
    image = np.zeros((200, 260), np.uint8)
    image[70:80, 90:100] = np.random.default_rng(seed).integers(60, 160, (10, 10))
    return image


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image.astype(np.uint8) * 255 if image.dtype == bool else image).save(path, compress_level=1)
    return path


def save_all(root, images):
    for name, image in images.items():
        save(root / name, image)
    return root


def save_stack(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest)


def strangers(count, start=0):
    return {f"{seed:03}.png": phantom(seed).image for seed in range(start, start + count)}


def linked(audit):
    """The pairs of paths that share a duplicate group."""
    members = audit.samples["path"].groupby(audit.groups["duplicate_group"])
    return {pair for _, paths in members for pair in combinations(sorted(paths), 2)}


def messages(result, check):
    return result.findings.loc[result.findings["check"] == check, "message"].tolist()
