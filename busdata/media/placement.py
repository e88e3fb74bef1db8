"""Place a mask of several frames on its image: keep its marked voxels as a box, and move them from grid to grid."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from busdata.arrays import Floats, Integers, Mask
from busdata.media.pixels import Misfit
from busdata.media.stack import Order, Pose, Shape, reordered

SLACK = 0.3  # of a voxel, by which grids may differ anywhere: headers round their numbers
# What a script writes when it saves an array with no thought of geometry, as NRRD or MetaImage and as NIfTI.
IDENTITIES = (np.eye(3)[::-1], np.diag([-1, -1, 1])[::-1])


@dataclass(frozen=True)
class Grid:
    """The shape of an image or a mask, and where it lies if its file says so."""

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
    """A mask's marked voxels, kept as the box around them."""

    box: Mask  # frames × rows × columns
    corner: Integers  # of the box

    @classmethod
    def gather(cls, masks: Iterable[tuple[int, Mask]]) -> "Marks":
        """Build the union of masks, each given with the index of its frame."""
        starts, sizes, pieces = [], [], []
        for frame, mask in masks:
            left, top, width, height = cv2.boundingRect(mask)
            if width:
                starts.append((frame, top, left))
                sizes.append((1, height, width))
                pieces.append(np.packbits(mask[top : top + height, left : left + width], axis=1))
        if not pieces:
            return cls(np.zeros((0, 0, 0), np.uint8), np.zeros(3, int))
        corner = np.min(starts, 0)
        offsets = np.subtract(starts, corner)
        box = np.zeros((offsets + sizes).max(0), np.uint8)
        for (frame, top, left), (_, height, width), piece in zip(offsets, sizes, pieces, strict=True):
            box[frame, top : top + height, left : left + width] |= np.unpackbits(piece, axis=1, count=width)
        return cls(box, corner)

    def transposed(self, order: Order) -> "Marks":
        return Marks(self.box.transpose(order), self.corner[list(order)])

    def within(self, shape: Shape) -> bool:
        if not self.box.size:
            return True
        return bool((self.corner >= 0).all() and (self.corner + self.box.shape <= shape).all())

    def frames(self, shape: Shape) -> Iterator[Mask]:
        """Yield the mask of each frame of a grid of `shape`. Frames without marks are all one read-only array."""
        empty = np.zeros(shape[1:], np.uint8)
        empty.flags.writeable = False
        first, top, left = self.corner
        depth, height, width = self.box.shape
        for frame in range(-first, shape[0] - first):
            mask = empty
            if 0 <= frame < depth and self.box[frame].any():
                mask = empty.copy()
                mask[top : top + height, left : left + width] = self.box[frame]
            yield mask


def place_on_image(marks: Marks, mask: Grid, image: Grid, cropped: bool = False) -> Marks:
    """Move marks from the mask's indices to the image's, or raise Misfit.

    Only a mask that may be `cropped` can cover less than the image.
    """
    if mask.pose and image.pose:
        placed = _by_position(marks, mask.shape, mask.pose, image.shape, image.pose, cropped)
        if placed:
            return placed
        if mask.shape != image.shape or not _is_placeholder(mask.pose, image.pose):
            raise Misfit(f"it does not lie on its image: its grid is {mask}, and the image's is {image}")
    if mask.shape != image.shape:
        raise Misfit(f"it is {replace(mask, pose=None)}, but its image is {replace(image, pose=None)}")
    return marks


def _by_position(
    marks: Marks, mask_shape: Shape, mask_pose: Pose, image_shape: Shape, image_pose: Pose, cropped: bool
) -> Marks | None:
    """Place the marks by geometry. None unless each voxel of the image is one of the mask's, axes and signs aside."""
    # The image's steps along a column and a row, and its frames' corners, in the mask's indices.
    to_index = np.linalg.inv(mask_pose.steps)
    steps = image_pose.steps[1:] @ to_index
    starts = (image_pose.corners - mask_pose.corners[0]) @ to_index
    whole_steps = np.rint(steps).astype(int)
    places = np.rint(starts).astype(int)
    corner_drift = np.abs(starts - places).max()
    step_drift = (np.abs(steps - whole_steps).max(1) * image_shape[1:]).max()
    down, across = np.abs(whole_steps).argmax(1).tolist()
    if max(corner_drift, step_drift) > SLACK or (np.abs(whole_steps).sum(1) != 1).any() or down == across:
        return None

    # The frames must lie squarely behind each other, and at their closest one voxel apart.
    order = (3 - down - across, down, across)
    places = places[:, order]
    signs = whole_steps[(0, 1), (down, across)]
    if np.ptp(places[:, 1:], axis=0).any():
        return None
    if len(places) > 1 and np.abs(np.diff(places[:, 0])).min() != 1:
        return None

    # The mask must cover the image exactly or, if it is cropped, at least touch it.
    to_far_corner = np.array([0, *signs * np.subtract(image_shape[1:], 1)])
    reached = np.vstack([places, places + to_far_corner])
    low, high = reached.min(0), reached.max(0) + 1
    extent = reordered(mask_shape, order)
    if not cropped and (low.any() or (high != extent).any()):
        return None
    if not marks.box.size:
        return marks if (high > 0).all() and (low < extent).all() else None
    placed = _pick_frames(marks.transposed(order), places, signs)
    if placed is None or not placed.within(image_shape):
        mask, image = Grid(mask_shape, mask_pose), Grid(image_shape, image_pose)
        raise Misfit(f"it marks voxels that its image lacks: its grid is {mask}, and the image's is {image}")
    return placed


def _pick_frames(marks: Marks, places: Integers, signs: Integers) -> Marks | None:
    """Pick each of the image's frames out of the marks. None if a marked plane is no frame of the image.

    `places` are the image's corners among the marks, and `signs` the ways in which its rows and columns run.
    """
    planes = places[:, 0] - marks.corner[0]
    frames = np.flatnonzero((planes >= 0) & (planes < len(marks.box)))
    marked_planes = np.flatnonzero(marks.box.any((1, 2)))
    if not np.isin(marked_planes, planes).all():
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


def _is_placeholder(mask: Pose, image: Pose) -> bool:
    """Whether the mask's geometry is a placeholder, or just adds a spacing to the image's placeholder."""
    if mask.corners[0].any():
        return False
    directions = mask.steps / np.linalg.norm(mask.steps, axis=1, keepdims=True)
    adds_spacing = not image.corners[0].any() and np.allclose(directions, image.steps)
    return adds_spacing or any(np.allclose(mask.steps, identity) for identity in IDENTITIES)


def _point(vector: Floats) -> str:
    numbers = [f"{round(value, 4) + 0:g}" for value in vector]  # adding 0 clears the sign of −0.0
    return f"({', '.join(numbers)})"
