"""Read DICOM segmentations. They omit empty frames and keep no order, so each frame must say where it belongs."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydicom import Dataset

from busdata.arrays import Floats, Integers, Mask
from busdata.kinds import Files
from busdata.media.dicom import corners_of, stored_frames
from busdata.media.dicom_header import references
from busdata.media.dicom_tags import frame_count, numbers, of_frame, orientation, read_tags
from busdata.media.pixels import MOST_FRAMES, Misfit, decoding
from busdata.media.placement import SLACK, Grid, Marks, place_on_image
from busdata.media.segments import Segment, choose
from busdata.media.stack import Pose

Places = list[list[int]]  # for each frame of a segmentation, the frames that it marks


def seg_marks(files: Files, name: str, sources: Sequence[Dataset], image: Grid, segment: str | None) -> Marks:
    """Read the chosen segments on the image's grid. `sources` are the tags of the image's files, if those are DICOM."""
    with files.open(name) as file, decoding():
        tags, stream = read_tags(file)
        segments = []
        for item in tags.SegmentSequence:
            segments.append(Segment(int(item.SegmentNumber), str(item.get("SegmentLabel") or "")))
        numbered = [one for one in segments if one.number]
        chosen = [one.number for one in choose(numbered, segment)]
        places, grid = _places(tags, sources, image)

        def masks() -> Iterator[tuple[int, Mask]]:
            for index, frame in enumerate(stored_frames(tags, stream)):
                if tags.get("SegmentationType") == "LABELMAP":
                    mask = np.isin(frame, chosen)
                elif (of_frame(tags, "ReferencedSegmentNumber", index) or segments[0].number) in chosen:
                    highest = int(tags.get("MaximumFractionalValue") or 1)
                    mask = frame >= (highest + 1) // 2
                else:
                    continue
                if not places[index] and mask.any():
                    raise Misfit(f"its frame {index + 1} marks a slice that is not among the image's {image.shape[0]}")
                for place in places[index]:
                    yield place, mask.view(np.uint8)

        return place_on_image(Marks.gather(masks()), grid, image, cropped=True)


def _places(tags: Dataset, sources: Sequence[Dataset], image: Grid) -> tuple[Places, Grid]:
    """Place the segmentation's frames: by references if they lie as their sources do, or else by positions."""
    _, drawn_on = references(tags)
    if sources and drawn_on and not any(source.get("SOPInstanceUID") in drawn_on for source in sources):
        raise Misfit(f"it was drawn on another image: none of the {len(drawn_on)} that it names is this one")
    axes = orientation(tags)
    corners = corners_of(tags)
    lengths = numbers(of_frame(tags, "PixelSpacing"), 2)
    referenced = _referenced(tags, sources)
    by_index = Grid((image.shape[0], tags.Rows, tags.Columns))
    if axes is not None and corners is not None and lengths is not None:
        normal = axes[2]
        in_plane = axes[1::-1] * lengths[:, None]
        heights = corners @ normal
        if image.pose:
            alike = by_index.shape == image.shape and np.allclose(in_plane, image.pose.steps[1:], atol=1e-3)
            if referenced and alike:
                return referenced, by_index
            gap = np.abs(image.pose.steps @ normal).max()
            planes = np.rint((heights - heights.min()) / gap).astype(int)
            pose = _pose_through(corners, planes, np.vstack([gap * normal, in_plane]), corners[heights.argmin()])
            if pose:
                return planes[:, None].tolist(), Grid((len(pose.corners), tags.Rows, tags.Columns), pose)
            raise Misfit(
                f"its frames, from {heights.min():g} to {heights.max():g} mm, are off the image's grid, {image}"
            )
        levels, ranks = np.unique(heights.round(3), return_inverse=True)
        if not referenced and len(levels) == image.shape[0]:
            return ranks[:, None].tolist(), by_index
    if referenced or image.shape[0] == frame_count(tags) == 1:
        return referenced or [[0]], by_index
    raise Misfit(f"its {frame_count(tags)} frames do not say which of the image's {image.shape[0]} they mark")


def _pose_through(corners: Floats, planes: Integers, steps: Floats, origin: Floats) -> Pose | None:
    """Build the even grid from `origin`, if each of the `corners` lies at its one of the `planes`."""
    if planes.max() >= MOST_FRAMES:
        return None
    pose = Pose.regular(steps, origin, planes.max() + 1)
    if pose is None:
        return None
    voxels_astray = (corners - pose.corners[planes]) @ np.linalg.inv(pose.steps)
    return pose if np.abs(voxels_astray).max() <= SLACK else None


def _referenced(tags: Dataset, sources: Sequence[Dataset]) -> Places | None:
    """Place the frames by the sources that they name, or give None unless all do. A missing source gives no place."""
    spans = {}
    start = 0
    for source in sources:
        end = start + frame_count(source)
        spans[source.get("SOPInstanceUID")] = range(start, end)
        start = end
    places: Places = []
    for frame in range(frame_count(tags)):
        named = of_frame(tags, "SourceImageSequence", frame) or []
        if not sources or len(named) != 1:
            return None
        span = spans.get(named[0].get("ReferencedSOPInstanceUID"), range(0))
        frames = np.ravel(named[0].get("ReferencedFrameNumber") or range(1, len(span) + 1))
        if len(frames) > 1:
            return None
        places.append([span[number - 1] for number in map(int, frames) if 0 < number <= len(span)])
    return places
