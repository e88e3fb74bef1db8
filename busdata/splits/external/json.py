"""Read a split from JSON: nnU-Net's splits_final.json, a MONAI datalist, COCO's parts, or an object of lists."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from busdata.errors import BusdataError
from busdata.names import NNUNET_CHANNEL, is_media, stem
from busdata.sources.columns import meaning, with_stated
from busdata.sources.table import Table, TableRow, compact
from busdata.sources.tree import Tree
from busdata.splits.external.entries import (
    Columns,
    Entry,
    Name,
    Place,
    Sheet,
    fold_called,
    place_of,
    read_text,
    round_of,
)
from busdata.splits.external.folders import read_folder

NNUNET = "splits_final.json"
_NAME_KEYS = ("image", "img", "file_name", "filename", "path", "sample_id")
_COCO_KEYS = ("images", "annotations")
_COCO_OWN_KEYS = {"id", "license", "coco_url", "flickr_url"}  # of an image; they say nothing of whose it is
_WRAPPERS = {"meta", "metadata", "info", "attributes", "extra", "properties"}  # their keys count as the item's own
_METADATA_KEYS = {"labels", "labelnames", "classes", "classnames", "categories", "modality", "modalities"}
_METADATA_KEYS |= {"channelnames", "name", "description", "reference", "references", "citation", "licence", "license"}
_METADATA_KEYS |= {"licenses", "release", "author", "authors", "tags", "keywords", "info", "meta", "metadata"}


def read_datalist(path: Path, given: Place | None, stated: Columns) -> list[Entry]:
    try:
        content = json.loads(read_text(path), object_pairs_hook=lambda pairs: _object(path, pairs))
        json.dumps(content, ensure_ascii=False).encode()  # an escape may stand for half a letter
    except json.JSONDecodeError as error:
        raise BusdataError(f"{path}, line {error.lineno} is not JSON: {error.msg}. Correct it.") from None
    except (ValueError, RecursionError):
        raise BusdataError(
            f"{path} is nested too deeply, or holds an impossible number or letter. Correct it."
        ) from None
    if isinstance(content, list) and content and all(map(_has_parts, content)):
        entries = [entry for turn, parts in enumerate(content) for entry in _parts(path, parts, f"fold {turn}", stated)]
    elif given and isinstance(content, dict) and all(isinstance(content.get(key), list) for key in _COCO_KEYS):
        entries = _coco_images(path, content, given, stated)
    elif isinstance(content, list) and given:
        entries = list(_items(path, content, given, str(path), stated))
    else:
        entries = list(_parts(path, content, round_of(given), stated)) if isinstance(content, dict) else []
    if not entries:
        raise BusdataError(f'{path} gives no split. It needs lists of names under keys such as "train" and "val".')
    return entries


def _coco_images(path: Path, content: dict[str, Any], place: Place, stated: Columns) -> list[Entry]:
    """The names in annotations/train.json are those of images/, if that is there."""
    entries = list(_items(path, _described_images(content), place, str(path), stated))
    folder = path.parent.parent / "images"
    if not folder.is_dir():
        return entries
    return [entry._replace(name=Name(entry.name.spellings, folder)) for entry in entries]


def _described_images(coco: dict[str, Any]) -> list[Any]:
    """Give each image the ids that its annotations and its video have. A video goes by its name, where it has one.

    Its number is no more than its place in this file, as the next file may start at 1 again.
    """
    listed = coco["videos"] if isinstance(coco.get("videos"), list) else []
    videos = {str(video.get("id")): _fields(video) for video in listed if isinstance(video, dict)}
    annotated: dict[str, dict[str, str]] = defaultdict(dict)
    for annotation in coco["annotations"]:
        if isinstance(annotation, dict):
            described = {key: value for key, value in annotation.items() if key not in ("segmentation", "bbox")}
            annotated[str(annotation.get("image_id"))] |= _ids_among(_fields(described))
    images = []
    for image in coco["images"]:
        if isinstance(image, dict):
            own = {key: value for key, value in image.items() if key not in _COCO_OWN_KEYS}
            own = annotated[str(image.get("id"))] | own
            video = videos.get(str(own.get("video_id")), {})
            name = next((video[key] for key in ("name", *_NAME_KEYS) if key in video), None)
            image = _ids_among(video) | own | ({"video_id": name} if name else {})
        images.append(image)
    return images


def _ids_among(fields: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in fields.items() if _is_id(key)}


@lru_cache(maxsize=256)
def _is_id(key: str) -> bool:
    field, _ = meaning(key) or (None, 0)
    return field in ("patient", "series")


def _object(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise BusdataError(f"{path} has the key '{max(keys, key=keys.count)}' twice in one object. Join the two.")
    return dict(pairs)


def _has_parts(content: Any) -> bool:
    return isinstance(content, dict) and any(place_of([key]) and isinstance(content[key], list) for key in content)


def _parts(path: Path, content: dict[str, Any], turn: str | None, stated: Columns) -> Iterator[Entry]:
    for key, value in content.items():
        place, where = place_of([key]), ", ".join(filter(None, (str(path), turn, f"under '{key}'")))
        if _has_parts(value):
            yield from _parts(path, value, ", ".join(filter(None, (turn, key))), stated)
        elif isinstance(value, list) and value and all(map(_has_parts, value)):
            yield from (entry for at, parts in enumerate(value) for entry in _parts(path, parts, f"{key} {at}", stated))
        elif place and isinstance(value, list):
            yield from _items(path, value, place._replace(round=turn or place.round), where, stated)
        elif _holds_names(key, value):
            raise BusdataError(f"{where}: this is no part. Make it a list called train, val, test or excluded.")


def _holds_names(key: str, value: Any) -> bool:
    """Any list of texts may name samples, unless its key is known to describe the dataset."""
    described = compact(key) in _METADATA_KEYS
    if isinstance(value, dict):
        return not described and any(_holds_names(*pair) for pair in value.items())
    names = [name for item in value for name in _names(item)] if isinstance(value, list) else []
    return any(is_media(str(name)) or (not described and isinstance(name, str | list)) for name in names)


def _items(path: Path, items: list[Any], place: Place, where: str, stated: Columns) -> Iterator[Entry]:
    table = with_stated(_as_table(path, items), stated)
    sheet = Sheet(table, path.parent)
    for item, row in zip(items, table.rows, strict=True):
        names = _names(item)
        if not names or not all(isinstance(name, str) and name for name in names):
            raise BusdataError(
                f'{where}: {json.dumps(item)[:80]} is no name. Write a name in quotes, or {{"image": NAME}}; '
                "a bare number may be a position, whose order is unknown."
            )
        placed = place._replace(fold=_fold(item, where)) if place[:2] == ("train", None) else place
        yield from (Entry(Name(_spellings(name), path.parent), placed, where, sheet, row.cells) for name in names)


def _as_table(path: Path, items: list[Any]) -> Table:
    """A row for each item. Its name is in the first column, under the key by which the first item gives it."""
    described = []
    for item in items:
        key = _name_key(item)
        described.append(_fields({other: value for other, value in item.items() if other != key}) if key else {})
    first = (_name_key(items[0]) if items else None) or "image"
    headers = list(dict.fromkeys(key for fields in described for key in fields if key != first))
    rows = []
    for number, (item, fields) in enumerate(zip(items, described, strict=True), 1):
        rows.append(
            TableRow(number, (str(next(iter(_names(item)), "")), *(fields.get(header, "") for header in headers)))
        )
    return Table(str(path), (first, *headers), tuple(rows))


def _fields(item: dict[str, Any]) -> dict[str, str]:
    """Flatten an object: {"patient": {"id": 7}} has the field `patient id`. Lists of numbers are left out."""
    fields: dict[str, str] = {}
    for key, value in item.items():
        if isinstance(value, dict):
            prefix = "" if key in _WRAPPERS else f"{key} "
            fields = {prefix + inner: text for inner, text in _fields(value).items()} | fields
        elif isinstance(value, list):
            texts = (text for text in value if isinstance(text, str))
            fields |= {f"{key} {number}": text for number, text in enumerate(texts, 1)}
        elif value is not None:
            fields[key] = str(value).strip()
    return fields


def _name_key(item: Any) -> str | None:
    return next((key for key in _NAME_KEYS if key in item), None) if isinstance(item, dict) else None


def _names(item: Any) -> list[Any]:
    """MONAI lists an image's channels."""
    name = item.get(_name_key(item)) if isinstance(item, dict) else item
    return name if isinstance(name, list) and isinstance(item, dict) else [name]


def _fold(item: Any, where: str) -> int | None:
    """MONAI trains on an item in every fold but its own, so on one of fold -1 always."""
    written = item.get("fold") if isinstance(item, dict) else None
    fold = fold_called(str(written))
    if fold is None and written not in (None, -1):
        raise BusdataError(f"{where}: '{written}' is no fold. Write its number.")
    return fold


def _spellings(name: str) -> tuple[str, ...]:
    """nnU-Net names a case, whose first channel is the file CASE_0000."""
    return (name,) if is_media(name) else (name + NNUNET_CHANNEL, name)


def with_nnunet_images(path: Path, entries: list[Entry]) -> list[Entry]:
    """In nnU-Net's own folder a case is a file in imagesTr, and imagesTs is the test part."""
    training, test = path.with_name("imagesTr"), path.with_name("imagesTs")
    if path.name != NNUNET or not training.is_dir():
        return entries
    files = {stem(name): f"imagesTr/{name}" for name in Tree.scan(training).files}
    names = (entry.name for entry in entries)
    found = (name._replace(spellings=(files.get(name.spellings[0], name.spellings[-1]),)) for name in names)
    entries = [entry._replace(name=name) for entry, name in zip(entries, found, strict=True)]
    return entries + (read_folder(Tree.scan(test), ("test",)) if test.is_dir() else [])
