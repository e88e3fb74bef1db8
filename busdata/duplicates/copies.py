"""How much of each other the copies of a frame show.

"Copy" is not transitive: stills that slide along one picture are each a copy of the next, and the last shares nothing
with the first. So the transforms are composed along the pairs, and only the tissue that every frame on the way shows
counts as proven. Any more that the two ends may have in common is compared in their previews.
"""

import heapq
from collections import defaultdict
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Affine, Floats, Grey
from busdata.duplicates.fingerprint import scaling
from busdata.duplicates.groups import REDUNDANT_KINDS, copy_sets
from busdata.duplicates.pictures import Pictures
from busdata.duplicates.remainder import is_filled_from, lacking_share, repeats

NEARLY_ALL = 0.95  # of a frame's tissue; BUSI's copies were cropped by hand, and in 71 of its 72 pairs one shows this
MOST = 0.5
TURNED = 0.02  # of its bounding box, which a turn by three degrees leaves empty
MOST_DETOURS = 64  # partly shared frames that one search passes through, which bounds it among thousands of crops
REMEMBERED = 1024  # searches, and previews
NUDGE = np.array([0.0313, 0.0171], np.float32)  # pixels; OpenCV can miss the intersection of outlines that coincide

Shown = Literal["as it is", "but for its fill"]


class Overlap(NamedTuple):
    """What is proven of a frame that pairs lead to from a first one. Polygons are in the first one's pixels."""

    to_first: Affine
    outline: Floats  # of its tissue
    proven: Floats  # the tissue that it, the first frame and every frame between them show
    is_whole: bool  # that is nearly all of its tissue


class Copies:
    """The frames that `identical` and `copy` pairs join. A frame is a number that identical samples share.

    So do those of a pair without a transform, which pHash compared as wholes. Tissue is judged by its outline, and
    if `thorough` also by its pixels, since part of a copy may have been erased or replaced.
    """

    def __init__(self, samples: pd.DataFrame, pairs: pd.DataFrame, pictures: Pictures, thorough: bool = False) -> None:
        self._thorough = thorough
        is_aligned = pairs["kind"].isin(["copy"]) & pairs["transform"].notna()
        frames = copy_sets(samples, pairs[~is_aligned])
        self.frame_of: dict[str, int] = dict(zip(samples["sample_id"].tolist(), frames.tolist(), strict=True))
        ends = pairs.loc[pairs["kind"].isin(REDUNDANT_KINDS), ["a", "b"]]
        self.paired: set[str] = set(ends.to_numpy().ravel())  # the samples that have a copy
        self.pictures = pictures

        _, first_rows = np.unique(frames, return_index=True)
        self._pixel_hashes: list[str] = samples["pixel_hash"].iloc[first_rows].tolist()
        self._sizes = samples[["width", "height"]].iloc[first_rows].to_numpy(float, na_value=0)
        self._partners: dict[int, list[tuple[int, Affine]]] = defaultdict(list)  # each with the map from its pixels
        aligned = pairs[is_aligned]
        forward = np.tile(np.eye(3), (len(aligned), 1, 1))
        forward[:, :2] = np.reshape(aligned["transform"].tolist(), (-1, 2, 3))
        for a, b, a_to_b, b_to_a in zip(aligned["a"], aligned["b"], forward, np.linalg.inv(forward), strict=True):
            self._partners[self.frame_of[a]].append((self.frame_of[b], b_to_a))
            self._partners[self.frame_of[b]].append((self.frame_of[a], a_to_b))

        self._scales: dict[int, float] = {}
        self._tissue = cache(lambda frame: pictures.tissue(self._pixel_hashes[frame]))
        self.uprightness = cache(self._uprightness)
        self._preview = lru_cache(REMEMBERED)(lambda frame, halved: pictures.preview(self._pixel_hashes[frame], halved))
        self._overlaps = lru_cache(REMEMBERED)(self._search)
        self.alike = lru_cache(REMEMBERED)(self._alike)

    def shown_in(self, frame: int) -> list[int]:
        """The frames of which this one shows nearly all, itself included."""
        shown = [frame]
        for other, overlap in self._overlaps(frame).items():
            covers = overlap.is_whole or self._shows(frame, other, overlap.to_first, overlap.proven)
            if covers and not self._lacks_detail(frame, other, overlap.to_first):
                shown.append(other)
        return shown

    def showing(self, frame: int) -> dict[int, Shown]:
        """The frames that show nearly all of this one, itself included, and how."""
        showing: dict[int, Shown] = {frame: "as it is"}
        for other, overlap in self._overlaps(frame).items():
            to_other = np.linalg.inv(overlap.to_first)
            how = self._shows(other, frame, to_other, _moved(overlap.proven, to_other))
            if how and not self._lacks_detail(other, frame, to_other):
                showing[other] = how
        return showing

    def _alike(self, frame: int) -> dict[int, Affine]:
        """The frames that share most of the smaller one's tissue with this one, each with the map from its pixels."""
        alike = {frame: np.eye(3)}
        for other, overlap in self._overlaps(frame).items():
            own = self._outline(frame)
            if _area(_common(own, overlap.outline)) >= MOST * min(_area(own), _area(overlap.outline)):
                alike[other] = overlap.to_first
        return alike

    def extent(self, frame: int) -> float:
        """How much tissue a frame shows, in a unit that it has in common with its copies."""
        if frame not in self._partners:
            return 1
        if frame not in self._scales:
            self._set_scales(frame)
        return self._tissue(frame).area * self._scales[frame]

    def _uprightness(self, frame: int) -> float:
        """The share of its bounding box that a frame's tissue fills. Turning a scan lessens it."""
        if frame not in self._partners or not len(self._outline(frame)):
            return 1
        outline = self._outline(frame)
        return _area(outline) / max(float(np.ptp(outline, axis=0).prod()), 1)

    def partners(self, frame: int) -> list[tuple[int, Affine]]:
        """The frames that a pair joins to this one, each with the map from its pixels."""
        return self._partners.get(frame, [])

    def previews(self, a: int, b: int, a_to_b: Affine, halved: bool = False) -> tuple[Grey, Grey, Affine]:
        """Small pictures of two frames, and the map between those."""
        a_preview, b_preview = self._preview(a, halved), self._preview(b, halved)
        from_a_preview = scaling(a_preview.shape[::-1], tuple(self._sizes[a]))
        to_b_preview = scaling(tuple(self._sizes[b]), b_preview.shape[::-1])
        return a_preview, b_preview, to_b_preview @ a_to_b @ from_a_preview

    def _outline(self, frame: int) -> Floats:
        return self._tissue(frame).outline

    def _lacks_detail(self, source: int, copy: int, to_source: Affine) -> bool:
        """Whether the source has other content in part of the copy's tissue. Only a `thorough` search looks."""
        return self._thorough and lacking_share(*self.previews(copy, source, to_source, halved=True)) > 1 - NEARLY_ALL

    def _search(self, first: int) -> dict[int, Overlap]:
        """Follow the pairs from a frame, by the ways that lose least of its tissue."""
        if first not in self._partners:
            return {}
        found: dict[int, Overlap] = {}
        seen = {first}
        waiting = [(0.0, first, np.eye(3), self._outline(first))]  # each with the tissue that is proven so far
        detours = 0
        while waiting and detours < MOST_DETOURS:
            _, frame, to_first, tissue = heapq.heappop(waiting)
            if frame != first and not found[frame].is_whole:
                detours += 1
            for other, to_frame in self._partners[frame]:
                if other in seen:
                    continue
                other_to_first = to_first @ to_frame
                outline = _moved(self._outline(other), other_to_first)
                common = _common(tissue, outline)
                proven = _area(common)
                if proven:
                    seen.add(other)
                    found[other] = Overlap(other_to_first, outline, common, proven >= NEARLY_ALL * _area(outline))
                    heapq.heappush(waiting, (-proven, other, other_to_first, common))
        return found

    def _shows(self, source: int, copy: int, to_source: Affine, proven: Floats) -> Shown | None:
        """Whether the source shows nearly all of the copy. `proven` is in the source's pixels."""
        outline = _moved(self._outline(copy), to_source)
        needed = NEARLY_ALL * _area(outline)
        if _area(proven) >= needed:
            return "as it is"
        shared = _common(outline, self._outline(source))
        has_more = _area(shared) < needed
        if has_more and not self._may_be_fill(source, copy, outline, shared):
            return None

        copy_preview, source_preview, between = self.previews(copy, source, to_source, halved=True)
        if has_more and not is_filled_from(copy_preview, source_preview, between):
            return None
        if _area(proven) < NEARLY_ALL * _area(shared):
            to_preview = scaling(tuple(self._sizes[copy]), copy_preview.shape[::-1]) @ np.linalg.inv(to_source)
            polygons = _moved(shared, to_preview), _moved(proven, to_preview)
            if not repeats(copy_preview, source_preview, between, *polygons):
                return None
        return "but for its fill" if has_more else "as it is"

    def _may_be_fill(self, source: int, copy: int, outline: Floats, shared: Floats) -> bool:
        """Whether the tissue in the copy's `outline` that is not `shared` lies where a fill would."""
        within_source = _common(outline, _rectangle(*self._sizes[source]))
        lies_beyond_edges = _area(shared) >= NEARLY_ALL * _area(within_source)
        holds_whole_source = _area(shared) >= NEARLY_ALL * _area(self._outline(source))
        source_is_turned = self.uprightness(source) < self.uprightness(copy) - TURNED
        return lies_beyond_edges and not (holds_whole_source and source_is_turned)

    def _set_scales(self, first: int) -> None:
        """Give each frame that pairs join to the first the area of its pixel, in the first one's."""
        self._scales[first] = 1
        waiting = [first]
        for frame in waiting:
            for other, to_frame in self._partners[frame]:
                if other not in self._scales:
                    self._scales[other] = self._scales[frame] * _zoom(to_frame)
                    waiting.append(other)


def _zoom(transform: Affine) -> float:
    """The factor by which a map changes areas."""
    (a, b), (c, d) = transform[:2, :2].tolist()
    return float(abs(a * d - b * c))


def _moved(polygon: Floats, transform: Affine) -> Floats:
    return np.asarray(polygon @ transform[:2, :2].T + transform[:2, 2], np.float32)


def _rectangle(width: float, height: float) -> Floats:
    return np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32) - 0.5


def _common(a: Floats, b: Floats) -> Floats:
    """The intersection of two convex polygons."""
    if min(len(a), len(b)) < 3:
        return a[:0]
    area, polygon = cv2.intersectConvexConvex(a + NUDGE, b)
    return np.asarray(polygon.reshape(-1, 2) if area > 0 else a[:0])


def _area(polygon: Floats) -> float:
    return cv2.contourArea(polygon) if len(polygon) > 2 else 0.0
