"""The marked voxels of a mask, kept as the box around them, and laid on an image's grid."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from busdata.arrays import Floats, Integers, Mask
from busdata.media.pixels import Misfit
from busdata.media.stack import Order, Pose, Shape

SLACK = 0.3  # of a voxel, by which grids may differ anywhere: headers round their numbers
# What a script writes when it saves an array with no thought of geometry, as NRRD or MetaImage and as NIfTI.
IDENTITIES = (np.eye(3)[::-1], np.diag([-1, -1, 1])[::-1])


@dataclass(frozen=True)
class Grid:
    shape: Shape
    pose: Pose | None = None

    def __str__(self) -> str:
        size = "×".join(map(str, self.shape[::-1]))
        if self.pose is None:
            return size
        steps = ", ".join(map(_point, self.pose.steps[::-1]))
        return f"{size} from {_point(self.pose.corners[0])} in steps of {steps} mm"


@dataclass(frozen=True)
class Marks:
    box: Mask  # frames × rows × columns
    corner: Integers  # of the box

    @classmethod
    def gather(cls, masks: Iterable[tuple[int, Mask]]) -> "Marks":
        """The union of masks, each with the index of its frame."""
        pieces = []
        for frame, mask in masks:
            left, top, width, height = cv2.boundingRect(mask)
            if width:
                packed = np.packbits(mask[top : top + height, left : left + width], axis=1)
                pieces.append(((frame, top, left), (1, height, width), packed))
        if not pieces:
            return cls(np.zeros((0, 0, 0), np.uint8), np.zeros(3, int))
        starts, sizes = np.array([piece[0] for piece in pieces]), np.array([piece[1] for piece in pieces])
        corner = starts.min(0)
        box = np.zeros((starts + sizes).max(0) - corner, np.uint8)
        for (frame, top, left), (_, (_, height, width), packed) in zip(starts - corner, pieces, strict=True):
            box[frame, top : top + height, left : left + width] |= np.unpackbits(packed, axis=1, count=width)
        return cls(box, corner)

    def transposed(self, order: Order) -> "Marks":
        return Marks(self.box.transpose(order), self.corner[list(order)])

    def within(self, shape: Shape) -> bool:
        return not self.box.size or bool((self.corner >= 0).all() and (self.corner + self.box.shape <= shape).all())

    def frames(self, shape: Shape) -> Iterator[Mask]:
        """Frames without marks are all one read-only array."""
        empty = np.zeros(shape[1:], np.uint8)
        empty.flags.writeable = False
        (first, top, left), (depth, height, width) = self.corner, self.box.shape
        for frame in range(-first, shape[0] - first):
            mask = empty
            if 0 <= frame < depth and self.box[frame].any():
                mask = empty.copy()
                mask[top : top + height, left : left + width] = self.box[frame]
            yield mask


def lay(marks: Marks, mask: Grid, image: Grid, cropped: bool = False) -> Marks:
    """From the mask's indices to the image's. Only a mask that may be `cropped` can cover less than the image."""
    if mask.pose and image.pose:
        if laid := _by_position(marks, mask.shape, mask.pose, image.shape, image.pose, cropped):
            return laid
        if mask.shape != image.shape or not _says_nothing(mask.pose, image.pose):
            raise Misfit(f"it does not lie on its image: its grid is {mask}, and the image's is {image}")
    if mask.shape != image.shape:
        raise Misfit(f"it is {replace(mask, pose=None)}, but its image is {replace(image, pose=None)}")
    return marks


def _by_position(marks: Marks, own: Shape, pose: Pose, shape: Shape, target: Pose, cropped: bool) -> Marks | None:
    """None unless each voxel of the image is one of the mask's, with axes swapped or reversed at most."""
    to_index = np.linalg.inv(pose.steps)
    steps, starts = target.steps[1:] @ to_index, (target.corners - pose.corners[0]) @ to_index
    turn, places = np.rint(steps).astype(int), np.rint(starts).astype(int)
    drift = max(np.abs(starts - places).max(), (np.abs(steps - turn).max(1) * shape[1:]).max())
    down, across = map(int, np.abs(turn).argmax(1))
    if drift > SLACK or (np.abs(turn).sum(1) != 1).any() or down == across:
        return None
    order = (3 - down - across, down, across)
    places, signs = places[:, order], turn[(0, 1), (down, across)]
    if np.ptp(places[:, 1:], axis=0).any() or (len(places) > 1 and np.abs(np.diff(places[:, 0])).min() != 1):
        return None
    reached = np.vstack([places, places + np.array([0, *signs * np.subtract(shape[1:], 1)])])
    low, high = reached.min(0), reached.max(0) + 1
    if not cropped and (low.any() or (high != np.take(own, order)).any()):
        return None
    if not marks.box.size:
        return marks if (high > 0).all() and (low < np.take(own, order)).all() else None
    laid = _pick_frames(marks.transposed(order), places, signs)
    if laid is None or not laid.within(shape):
        mask, image = Grid(own, pose), Grid(shape, target)
        raise Misfit(f"it marks voxels that its image lacks: its grid is {mask}, and the image's is {image}")
    return laid


def _pick_frames(marks: Marks, places: Integers, signs: Integers) -> Marks | None:
    """`places` are the image's corners among the marks, and `signs` the ways in which its rows and columns run."""
    planes = places[:, 0] - marks.corner[0]
    frames = np.flatnonzero((planes >= 0) & (planes < len(marks.box)))
    if not np.isin(np.flatnonzero(marks.box.any((1, 2))), planes).all():
        return None
    near = marks.corner[1:] - places[0, 1:]
    top, left = np.where(signs > 0, near, 1 - near - marks.box.shape[1:])
    mirrored = marks.box[:, :: signs[0], :: signs[1]]
    if np.array_equal(planes[frames[0] : frames[-1] + 1], np.arange(len(mirrored))):
        return Marks(mirrored, np.array([frames[0], top, left]))
    box = np.zeros((frames[-1] - frames[0] + 1, *mirrored.shape[1:]), np.uint8)
    for frame in frames:
        box[frame - frames[0]] = mirrored[planes[frame]]
    return Marks(box, np.array([frames[0], top, left]))


def _says_nothing(mask: Pose, image: Pose) -> bool:
    """Whether the mask's geometry is a placeholder, or just adds a spacing to the image's placeholder."""
    if mask.corners[0].any():
        return False
    directions = mask.steps / np.linalg.norm(mask.steps, axis=1, keepdims=True)
    adds_spacing = not image.corners[0].any() and np.allclose(directions, image.steps)
    return adds_spacing or any(np.allclose(mask.steps, identity) for identity in IDENTITIES)


def _point(vector: Floats) -> str:
    return f"({', '.join(f'{round(value, 4) + 0:g}' for value in vector)})"
