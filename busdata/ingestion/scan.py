"""Scan a dataset's files: hash each one, and take all that is needed from its pixels in one pass.

No content is decoded twice, and a file that has not changed is not read. Only `scan_files` touches the cache, so a job
can run anywhere.
"""

import hashlib
import io
import json
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import cv2
import numpy as np

from busdata.arrays import Grey, Mask
from busdata.duplicates.field import is_two_tone
from busdata.duplicates.fingerprint import fingerprint, reduced
from busdata.duplicates.phash import phash
from busdata.kinds import KINDS, Files, suffix
from busdata.media.formats import companions, open_frames, open_masks
from busdata.media.masks import boxes, pack_mask
from busdata.media.pixels import Misfit, Pixels, Unreadable, to_grey
from busdata.parallel import current_cluster, each
from busdata.sources.tree import Tree
from busdata.store.cache import Cache, fingerprint_key, mask_key, preview_key
from busdata.store.digests import digest, frame_digest

PixelFacts = dict[str, Any]  # what is found in a file, a frame or a mask; it is cached as JSON
Entries = dict[str, bytes]  # larger results, by their keys in the cache

SMALL_FILE = 2**22  # bytes; a larger one is streamed, and is a batch of its own
PREVIEW_QUALITY = 75


class Job(NamedTuple):
    """The work on one file.

    `scan(files, name, entries, *arguments)` gives its facts, and adds its larger results to the entries.
    """

    scan: Callable[..., PixelFacts]
    name: str
    arguments: tuple[Any, ...] = ()
    context: str = ""  # all that the facts depend on besides the file's content
    beside: tuple[str, ...] = ()  # the other images that it reads

    def key(self, file_hash: str) -> str:
        """Of its facts in the cache."""
        return f"scan/{self.scan.__name__}/{file_hash}/{self.context}"


@dataclass
class Scan:
    """The result of a job: the facts, or why the file could not be read."""

    file_hash: str | None = None
    facts: PixelFacts = field(default_factory=dict)
    fault: str | None = None
    misfit: bool = False  # the fault is that a mask does not fit its image


def scan_files(tree: Tree, jobs: Iterable[Job], cache: Cache, title: str) -> dict[Job, Scan]:
    """Run the jobs. Facts are cached by content, and again by path, so that an unchanged file costs one look-up."""
    distinct = dict.fromkeys(jobs)
    cached = cache.recall_each(_path_key(tree, job) for job in distinct)
    scans = {}
    due = {}  # with their files' stamps
    for job, last in zip(distinct, cached, strict=True):
        stamp = _stamp(tree, job.name)
        if last and stamp == last["stamp"]:
            scans[job] = Scan(last["hash"], last["facts"])
        else:
            due[job] = stamp
    for job, (scan, entries) in zip(due, _run_jobs(tree, list(due), cache, title), strict=True):
        for key, value in entries.items():
            cache[key] = value
        if scan.file_hash and not scan.fault:
            if scan.facts:
                cache.remember(job.key(scan.file_hash), scan.facts)
            else:
                scan.facts = json.loads(cache[job.key(scan.file_hash)])
        scans[job] = scan
    # Written together they lie together. Among the fingerprints, each would cost the next run a page from the disk.
    for job, stamp in due.items():
        scan = scans[job]
        if stamp and scan.facts and not scan.fault:
            cache.remember(_path_key(tree, job), {"stamp": stamp, "hash": scan.file_hash, "facts": scan.facts})
    return scans


def _path_key(tree: Tree, job: Job) -> str:
    return f"file/{tree.root}/{job.name}/{job.scan.__name__}/{job.context}"


def _run_jobs(tree: Tree, jobs: Sequence[Job], cache: Cache, title: str) -> Iterator[tuple[Scan, Entries]]:
    known = cache.keys("scan/") if jobs else set()
    are_stills = all(_is_small(tree, job.name) and KINDS.get(suffix(job.name)) != "video" for job in jobs)
    batch = 12 if are_stills else 1
    if current_cluster():
        from busdata.ingestion.dask import run_on_cluster  # it builds on this module

        return run_on_cluster(tree, jobs, known, title, batch)
    return each(lambda job: run_job(tree, job, known), jobs, title, batch=batch, pure=True)


def _stamp(tree: Tree, name: str) -> list[Any] | None:
    """What changes when the file or its companions do, if that can be trusted."""
    with suppress(OSError, Unreadable):
        stamps = [tree.stamp(part) for part in (name, *companions(tree, name))]
        return stamps if all(stamps) else None
    return None


def _is_small(tree: Tree, name: str) -> bool:
    with suppress(OSError):
        return tree.size(name) <= SMALL_FILE
    return True


def run_job(tree: Tree, job: Job, known: Container[str]) -> tuple[Scan, Entries]:
    """Hash and decode a file in one read. Its facts are left empty if their key is among the `known`."""
    scan, entries = Scan(), Entries()
    try:
        small = _is_small(tree, job.name)
        before = None if small else _stamp(tree, job.name)
        files: Files = _Loaded(tree, job.name, tree.read(job.name)) if small else tree
        scan.file_hash = content_hash(files, job.name)
        if job.key(scan.file_hash) not in known:
            scan.facts = job.scan(files, job.name, entries, *job.arguments)
        if before and before != _stamp(tree, job.name):
            raise Unreadable("it changed while it was being read")
    except OSError as error:
        scan.fault = (error.strerror or str(error)).lower()
    except Unreadable as error:
        scan.fault, scan.misfit = str(error), isinstance(error, Misfit)
    return scan, {} if scan.fault else entries


def content_hash(files: Files, name: str) -> str:
    """The SHA-256 of a file, together with any files in which it keeps its voxels."""
    hashes = []
    for part in (name, *companions(files, name)):
        with files.open(part) as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
    return hashes[0] if len(hashes) == 1 else digest("".join(hashes).encode())


@dataclass(frozen=True)
class _Loaded:
    """A tree with one file in memory, so that hashing and decoding it take one read."""

    tree: Tree
    name: str
    data: bytes

    @property
    def files(self) -> tuple[str, ...]:
        return self.tree.files

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self.data) if name == self.name else self.tree.open(name)


def scan_image(files: Files, name: str, entries: Entries, axes: str | None) -> PixelFacts:
    """Decode an image file: the facts of each frame, its spacing, and whether it looks like a mask."""
    clip = open_frames(files, name, axes)
    frames, two_tone = [], []
    for picture in clip.pictures:
        frame = np.ascontiguousarray(to_grey(picture))
        facts = _frame_facts(frame, picture, entries)
        frames.append(facts)
        if not facts["blank"]:
            two_tone.append(is_two_tone(frame))
    if not frames:
        raise Unreadable("it holds no frames")
    return {"frames": frames, "spacing": list(clip.spacing), "mask_like": bool(two_tone) and all(two_tone)}


def scan_mask(
    files: Files, name: str, entries: Entries, images: tuple[str, ...], axes: str | None, segment: str | None
) -> PixelFacts:
    """Decode a mask file, laid out after its `images`: the facts of each frame."""
    return {"frames": [mask_facts(mask, entries) for mask in open_masks(files, name, images, axes, segment)]}


def mask_facts(mask: Mask, entries: Entries | Cache) -> PixelFacts:
    """Measure one frame's mask, and add it to the entries."""
    packed = pack_mask(mask)
    mask_hash = digest(packed)
    entries[mask_key(mask_hash)] = packed
    pixels = cv2.countNonZero(mask)
    return {
        "height": mask.shape[0],
        "width": mask.shape[1],
        "supervision": "mask",
        "mask_hash": mask_hash,
        "lesion_pixels": pixels,
        "boxes": boxes(mask) if pixels else [],
    }


def _frame_facts(frame: Grey, in_colour: Pixels, entries: Entries) -> PixelFacts:
    """Hash one frame, and add its fingerprint and its preview to the entries."""
    height, width = frame.shape
    pixel_hash = frame_digest(frame)
    small = reduced(frame)
    taken = fingerprint(small, in_colour)
    facts = {"height": height, "width": width, "pixel_hash": pixel_hash, "phash": phash(frame), "blank": taken is None}
    if taken:
        entries[fingerprint_key(pixel_hash)] = taken.pack()
        facts["comparable"] = taken.comparable
    _, preview = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY])
    entries[preview_key(pixel_hash)] = preview.tobytes()
    return facts
