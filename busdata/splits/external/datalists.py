"""Splits in JSON: nnU-Net's splits_final.json, MONAI's datalists, COCO's parts, and plain objects of lists."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from busdata.errors import BusdataError
from busdata.names import NNUNET_CHANNEL, is_media
from busdata.sources.table import compact
from busdata.splits.external.entries import Entry, Name, Place
from busdata.splits.external.lists import read_text
from busdata.splits.external.part_names import fold_called, place_of, round_of

NNUNET = "splits_final.json"
_NAME_KEYS = ("image", "img", "file_name", "filename", "path", "sample_id")
_COCO_KEYS = ("images", "annotations")
_METADATA_KEYS = {"labels", "labelnames", "classes", "classnames", "categories", "modality", "modalities"}
_METADATA_KEYS |= {"channelnames", "name", "description", "reference", "references", "citation", "licence", "license"}
_METADATA_KEYS |= {"licenses", "release", "author", "authors", "tags", "keywords", "info", "meta", "metadata"}


def read_datalist(path: Path, given: Place | None) -> list[Entry]:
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
        entries = [entry for turn, parts in enumerate(content) for entry in _parts(path, parts, f"fold {turn}")]
    elif given and isinstance(content, dict) and all(isinstance(content.get(key), list) for key in _COCO_KEYS):
        entries = _coco_images(path, content["images"], given)
    elif isinstance(content, list) and given:
        entries = list(_items(path, content, given, str(path)))
    else:
        entries = list(_parts(path, content, round_of(given))) if isinstance(content, dict) else []
    if not entries:
        raise BusdataError(f'{path} gives no split. It needs lists of names under keys such as "train" and "val".')
    return entries


def _coco_images(path: Path, images: list[Any], place: Place) -> list[Entry]:
    """The names in annotations/train.json are those of images/, if that is there."""
    entries, folder = list(_items(path, images, place, str(path))), path.parent.parent / "images"
    return (
        [entry._replace(name=Name(entry.name.spellings, folder)) for entry in entries] if folder.is_dir() else entries
    )


def _object(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise BusdataError(f"{path} has the key '{max(keys, key=keys.count)}' twice in one object. Join the two.")
    return dict(pairs)


def _has_parts(content: Any) -> bool:
    return isinstance(content, dict) and any(place_of([key]) and isinstance(content[key], list) for key in content)


def _parts(path: Path, content: dict[str, Any], turn: str | None) -> Iterator[Entry]:
    for key, value in content.items():
        place, where = place_of([key]), ", ".join(filter(None, (str(path), turn, f"under '{key}'")))
        if _has_parts(value):
            yield from _parts(path, value, ", ".join(filter(None, (turn, key))))
        elif isinstance(value, list) and value and all(map(_has_parts, value)):
            yield from (entry for at, parts in enumerate(value) for entry in _parts(path, parts, f"{key} {at}"))
        elif place and isinstance(value, list):
            yield from _items(path, value, place._replace(round=turn or place.round), where)
        elif _holds_names(key, value):
            raise BusdataError(f"{where}: this is no part. Make it a list called train, val, test or excluded.")


def _holds_names(key: str, value: Any) -> bool:
    """Any list of texts may name samples, unless its key is known to describe the dataset."""
    described = compact(key) in _METADATA_KEYS
    if isinstance(value, dict):
        return not described and any(_holds_names(*pair) for pair in value.items())
    names = [name for item in value for name in _names(item)] if isinstance(value, list) else []
    return any(is_media(str(name)) or (not described and isinstance(name, str | list)) for name in names)


def _items(path: Path, items: list[Any], place: Place, where: str) -> Iterator[Entry]:
    for item in items:
        names = _names(item)
        if not names or not all(isinstance(name, str) and name for name in names):
            raise BusdataError(
                f'{where}: {json.dumps(item)[:80]} is no name. Write a name in quotes, or {{"image": NAME}}; '
                "a bare number may be a position, whose order is unknown."
            )
        placed = place._replace(fold=_fold(item, where)) if place[:2] == ("train", None) else place
        yield from (Entry(Name(_spellings(name), path.parent), placed, where) for name in names)


def _names(item: Any) -> list[Any]:
    """MONAI lists an image's channels."""
    name = next((item[key] for key in _NAME_KEYS if key in item), None) if isinstance(item, dict) else item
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
