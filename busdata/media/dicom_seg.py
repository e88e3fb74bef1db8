"""DICOM segmentations. They omit empty frames and keep no order, so each frame must say where it belongs."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydicom import Dataset

from busdata.arrays import Mask
from busdata.kinds import Files
from busdata.media.dicom import corners_of
from busdata.media.dicom_header import references
from busdata.media.dicom_pixels import stored_frames
from busdata.media.dicom_tags import frame_count, numbers, of_frame, orientation, read_tags
from busdata.media.marks import SLACK, Grid, Marks, lay
from busdata.media.pixels import MOST_FRAMES, Misfit, decoding
from busdata.media.segments import Segment, choose
from busdata.media.stack import Pose

Places = list[list[int]]  # for each frame of a segmentation, the frames that it marks


def seg_marks(files: Files, name: str, sources: Sequence[Dataset], image: Grid, segment: str | None) -> Marks:
    """`sources` are the tags of the image's files, if those are DICOM."""
    with files.open(name) as file, decoding():
        tags, stream = read_tags(file)
        segments = [Segment(int(one.SegmentNumber), str(one.get("SegmentLabel") or "")) for one in tags.SegmentSequence]
        chosen = [one.number for one in choose([one for one in segments if one.number], segment)]
        places, grid = _places(tags, sources, image)

        def masks() -> Iterator[tuple[int, Mask]]:
            for index, frame in enumerate(stored_frames(tags, stream)):
                if tags.get("SegmentationType") == "LABELMAP":
                    mask = np.isin(frame, chosen)
                elif (of_frame(tags, "ReferencedSegmentNumber", index) or segments[0].number) in chosen:
                    mask = frame >= (int(tags.get("MaximumFractionalValue") or 1) + 1) // 2
                else:
                    continue
                if not places[index] and mask.any():
                    raise Misfit(f"its frame {index + 1} marks a slice that is not among the image's {image.shape[0]}")
                yield from ((place, mask.view(np.uint8)) for place in places[index])

        return lay(Marks.gather(masks()), grid, image, cropped=True)


def _places(tags: Dataset, sources: Sequence[Dataset], image: Grid) -> tuple[Places, Grid]:
    """By references if the frames lie as their sources do, or else by positions."""
    drawn_on = references(tags)[1]
    if sources and drawn_on and not any(source.get("SOPInstanceUID") in drawn_on for source in sources):
        raise Misfit(f"it was drawn on another image: none of the {len(drawn_on)} that it names is this one")
    axes, corners = orientation(tags), corners_of(tags)
    lengths = numbers(of_frame(tags, "PixelSpacing"), 2)
    referenced, by_index = _referenced(tags, sources), Grid((image.shape[0], tags.Rows, tags.Columns))
    if axes is not None and corners is not None and lengths is not None:
        in_plane, heights = axes[1::-1] * lengths[:, None], corners @ axes[2]
        if image.pose:
            alike = by_index.shape == image.shape and np.allclose(in_plane, image.pose.steps[1:], atol=1e-3)
            if referenced and alike:
                return referenced, by_index
            gap = np.abs(image.pose.steps @ axes[2]).max()
            planes = np.rint((heights - heights.min()) / gap).astype(int)
            origin = corners[heights.argmin()]
            if planes.max() < MOST_FRAMES:
                pose = Pose.regular(np.vstack([gap * axes[2], in_plane]), origin, planes.max() + 1)
                if pose and np.abs((corners - pose.corners[planes]) @ np.linalg.inv(pose.steps)).max() <= SLACK:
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


def _referenced(tags: Dataset, sources: Sequence[Dataset]) -> Places | None:
    """None unless every frame names its source. A source that is not there gives no place."""
    spans, start = {}, 0
    for source in sources:
        spans[source.get("SOPInstanceUID")] = range(start, start := start + frame_count(source))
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
