"""Describe a patch by its lowest DCT terms, on which mirrors and quarter turns only swap terms and change signs."""

from pathlib import Path

import numpy as np

from busdata.arrays import Floats, Integers

PATCH = 16
TERMS = [(u, v) for u in range(6) for v in range(6) if 0 < u * u + v * v <= 34]  # 32 of them; u counts along x
LENGTH = 127  # of a stored descriptor, whose terms are int8
# Discounts what an edit changes and what all tissue shares, such as layers; benchmarks/centres.py makes it.
METRIC = Path(__file__).with_name("metric.npy")

_U, _V = np.array(TERMS).T
_TRANSPOSED = np.array([TERMS.index((v, u)) for u, v in TERMS])
_COSINES = np.cos(np.pi * np.arange(6)[:, None] * (np.arange(PATCH) + 0.5) / PATCH)
_COSINES[0] /= np.sqrt(2)
_BASIS = np.stack([np.outer(_COSINES[v], _COSINES[u]).ravel() for u, v in TERMS], axis=1).astype(np.float32)

# A pose is one of the eight ways to lay a picture down. Bit 4 transposes it; then bit 2 reverses x and bit 1 y.
POSES = np.array([np.diag([x, y]) @ np.eye(2)[::t] for t in (1, -1) for x in (1, -1) for y in (1, -1)])
_SIGNS = np.array([x**_U * y**_V for _ in range(2) for x in (1, -1) for y in (1, -1)], np.int8)
# BETWEEN[p, q] turns a into b when a in pose p looks like b in pose q.
BETWEEN = np.array([[(q.T @ p == POSES).all((1, 2)).argmax() for q in POSES] for p in POSES], np.uint8)


def describe(patches: Floats) -> Integers:
    return _quantise(patches.reshape(-1, PATCH * PATCH) @ _BASIS)


def posed(descriptors: Integers, pose: Integers | int) -> Integers:
    """The descriptors that the same patches have in another pose: one for all, or one each."""
    if isinstance(pose, int):
        return np.asarray((descriptors[:, _TRANSPOSED] if pose >= 4 else descriptors) * _SIGNS[pose])
    return np.asarray(np.where(pose[:, None] >= 4, descriptors[:, _TRANSPOSED], descriptors) * _SIGNS[pose])


def standard_pose(descriptors: Integers) -> Integers:
    """A pose that each patch chooses by its content, so that one search finds it however its frame lies."""
    pose = 4 * (np.square(descriptors, dtype=np.float32) @ np.sign(_U - _V, dtype=np.float32) > 0)
    level = posed(descriptors, pose)
    # Around a blob in layered tissue these are the largest odd terms, so their signs are the steadiest.
    return np.asarray(pose + 2 * (level[:, TERMS.index((1, 2))] < 0) + (level[:, TERMS.index((0, 3))] < 0), np.uint8)


def searchable(descriptors: Integers) -> Integers:
    """Vectors in which a patch's twin stands out from strangers. The metric is whole numbers, so this is exact."""
    return _quantise(descriptors @ np.load(METRIC).astype(np.float32))


def _quantise(vectors: Floats) -> Integers:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(np.rint(vectors * (LENGTH / (lengths + 1e-6))), np.int8)
