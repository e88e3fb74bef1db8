"""Tell at a fortieth of a proof's cost whether two frames' most alike landmarks lie alike.

Among many strangers a hard copy gets only a vote or two, as do some of the strangers. Their landmarks lie anyhow.
"""

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.duplicates.descriptors import BETWEEN, POSES
from busdata.duplicates.entries import Entries
from busdata.duplicates.frames import Frames
from busdata.parallel import each

MATCHES = 16  # the most alike landmarks; 12 or 24 lose more copies
APART = 24  # pixels of texture; nearer landmarks, such as one blob at two scales, agree between strangers too
TURN = 0.35  # tangent of the angle that a slight turn and a squash leave between a line and its twin
STRETCH = 2.2  # of one against the other
FEWEST_TRIANGLES = 24  # one shortlisted stranger in forty has as many, and 210 of 211 hard copies with few votes
MATCHED_AT_ONCE = 4  # pairs whose products fit in the processor's cache
BATCH = 256  # pairs
MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that a pair's number depends on the order of its frames


def lie_alike(frames: Frames, entries: Entries, pairs: Integers, name: str) -> Integers:
    """A flag on each row (a, b, pose of a). The verdicts of the last call of that `name` are kept."""
    hashes = np.array([int(pixel_hash[:16], 16) for pixel_hash in frames.pixel_hashes], np.uint64)
    numbers = hashes[pairs[:, 0]] * MIXER + hashes[pairs[:, 1]] + pairs[:, 2].astype(np.uint64)
    passed, failed = frames.cache.fetch(f"glances/{name}") or (numbers[:0], numbers[:0])
    alike = np.isin(numbers, passed)
    if len(new := np.flatnonzero(~alike & ~np.isin(numbers, failed))):
        batches = [pairs[new[start : start + BATCH]] for start in range(0, len(new), BATCH)]
        counts = each(lambda batch: triangles(entries, batch), batches, "Sifting", batch=1)
        alike[new] = np.concatenate(list(counts)) >= FEWEST_TRIANGLES
        frames.cache.stow(f"glances/{name}", [numbers[alike], numbers[~alike]])
    return alike


def triangles(entries: Entries, pairs: Integers) -> Floats:
    """How many triples of matched landmarks span much the same triangle in both frames."""
    a, b, pose = pairs.T
    ours, theirs, real = _matches(entries, entries.rows(a), entries.rows(b), pose)
    x, y = _lines(entries.places(ours) @ POSES[pose].transpose(0, 2, 1).astype(np.float32))
    u, v = _lines(entries.places(theirs))
    lengths = x * x + y * y, u * u + v * v
    shorter, longer = np.minimum(*lengths), np.maximum(*lengths)
    agreeing = (shorter > APART**2) & (longer < STRETCH**2 * shorter) & (np.abs(x * v - y * u) < TURN * (x * u + y * v))
    sides = (agreeing & real[:, None] & real[:, :, None]).astype(np.float32)
    return np.asarray((sides @ sides * sides).sum((1, 2)) / 6)


def _matches(entries: Entries, ours: Integers, theirs: Integers, pose: Integers) -> tuple[Integers, Integers, Integers]:
    """For each pair, the rows of the most alike vectors on either side, and a flag on those that are matches."""
    partners, likeness = np.empty(ours.shape, np.intp), np.empty(ours.shape, np.float32)
    for start in range(0, len(ours), MATCHED_AT_ONCE):
        some = slice(start, start + MATCHED_AT_ONCE)
        first, second = (entries.vectors.take(rows[some], 0).astype(np.float32) for rows in (ours, theirs))
        products = first @ second.transpose(0, 2, 1)
        likeness[some] = np.take_along_axis(products, products.argmax(2, partners[some])[..., None], 2)[..., 0]
    theirs = np.take_along_axis(theirs, partners, 1)
    likeness *= BETWEEN[entries.poses[ours], entries.poses[theirs]] == pose[:, None]
    likeness[:, 1:] *= np.diff(ours) > 0
    best = np.argsort(-likeness, kind="stable")[:, :MATCHES]
    ours, theirs, likeness = (np.take_along_axis(values, best, 1) for values in (ours, theirs, likeness))
    return ours, theirs, likeness > 0


def _lines(points: Floats) -> list[Floats]:
    """From each point to each other, along x and along y."""
    return [axis[:, None] - axis[:, :, None] for axis in np.moveaxis(points, 2, 0)]
