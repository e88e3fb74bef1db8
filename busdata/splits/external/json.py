"""Read a split from JSON: nnU-Net's splits_final.json, a MONAI datalist, COCO's parts, or an object of lists."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from busdata.errors import BusdataError
from busdata.names import NNUNET_CHANNEL, is_media, stem
from busdata.sources.columns import meaning, with_stated
from busdata.sources.table import Table, TableRow, compact
from busdata.sources.tree import Tree
from busdata.splits.external.entries import (
    Entry,
    Name,
    Place,
    Sheet,
    StatedColumns,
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
_FEW_KEYS = 3  # so few objects in one are its sections; more are its rows
_METADATA_KEYS = {"labels", "labelnames", "classes", "classnames", "categories", "modality", "modalities"}
_METADATA_KEYS |= {"channelnames", "name", "description", "reference", "references", "citation", "licence", "license"}
_METADATA_KEYS |= {"licenses", "release", "author", "authors", "tags", "keywords", "info", "meta", "metadata"}


def read_datalist(path: Path, given: Place | None, stated: StatedColumns) -> list[Entry]:
    """Read the entries of a JSON file, whose name says `given`."""
    return _entries(path, _load(path), given, stated)


def read_json_tables(path: Path, stated: StatedColumns) -> list[Table]:
    """Read what a JSON file beside a split says of any images: as a datalist if it is one, and else in any shape."""
    content = _load(path)
    with suppress(BusdataError):
        sheets = dict.fromkeys(entry.sheet for entry in _entries(path, content, Place("excluded"), stated))
        return [sheet.table for sheet in sheets if sheet]
    records = list(_records(content, path.stem))
    return [with_stated(_as_table(path, records), stated)] if records else []


def _records(content: Any, title: str) -> Iterator[dict[str, Any]]:
    """Give an object for each name in a list of objects, or in an object that maps names to ids or ids to names.

    `title` is the file's name or the key above. It heads the ids if it says what they are, as `patients` does.
    """
    field, tier = meaning(title) or (None, 0)
    header = title if field in ("patient", "series") and not tier else "value"
    if isinstance(content, list):
        for item in _objects(content):
            yield from _named_in(item)
    elif isinstance(content, dict):
        are_rows = len(_objects(list(content.values()))) == len(content) > _FEW_KEYS
        for key, value in content.items():
            if isinstance(value, dict) and (are_rows or is_media(key)):
                named = [{header: key} | record for record in _named_in(value)]
                yield from named or [value | {"image": key}]
            elif isinstance(value, dict) or _objects(value):
                yield from _records(value, key)
            elif isinstance(value, list):
                yield from ({"image": name, header: key} for name in value if isinstance(name, str))
            else:
                yield {"image": key, header: value}


def _named_in(item: dict[str, Any]) -> list[dict[str, Any]]:
    """Give a copy of an object for each file that it names, under any key."""
    for key, value in item.items():
        names = value if isinstance(value, list) else [value]
        field, _ = meaning(key) or (None, 0)
        is_plain = key in (*_NAME_KEYS, "images", "files")
        if is_plain or (field != "mask" and any(isinstance(name, str) and is_media(name) for name in names)):
            return [_without(item, {key}) | {"image": name} for name in names if isinstance(name, str)]
    return []


def _entries(path: Path, content: Any, given: Place | None, stated: StatedColumns) -> list[Entry]:
    entries: list[Entry] = []
    if _is_list_of_rounds(content):
        for number, parts in enumerate(content):
            entries += _parts(path, parts, f"fold {number}", stated)
    elif given and isinstance(content, dict) and all(isinstance(content.get(key), list) for key in _COCO_KEYS):
        entries += _coco_images(path, content, given, stated)
    elif given and isinstance(content, list):
        entries += _items(path, content, given, str(path), stated)
    elif isinstance(content, dict):
        entries += _parts(path, content, round_of(given), stated)
    if not entries:
        raise BusdataError(f'{path} gives no split. It needs lists of names under keys such as "train" and "val".')
    return entries


def _load(path: Path) -> Any:
    try:
        text = read_text(path)
        if path.suffix == ".jsonl":
            text = "[" + ",\n".join(filter(str.strip, text.split("\n"))) + "]"
        content = json.loads(text, object_pairs_hook=lambda pairs: _object(path, pairs))
        json.dumps(content, ensure_ascii=False).encode()  # an escape may stand for half a letter
    except json.JSONDecodeError as error:
        raise BusdataError(f"{path}, line {error.lineno} is not JSON: {error.msg}. Correct it.") from None
    except (ValueError, RecursionError):
        raise BusdataError(
            f"{path} is nested too deeply, or holds an impossible number or letter. Correct it."
        ) from None
    return content


def _coco_images(path: Path, content: dict[str, Any], place: Place, stated: StatedColumns) -> list[Entry]:
    """Read a COCO file as one part. The names in annotations/train.json are those of images/, if that is there."""
    entries = list(_items(path, _described_images(content), place, str(path), stated))
    folder = path.parent.parent / "images"
    if not folder.is_dir():
        return entries
    return [entry._replace(name=Name(entry.name.spellings, folder)) for entry in entries]


def _described_images(coco: dict[str, Any]) -> list[Any]:
    """Give each image the ids that its annotations and its video have. A video goes by its name, where it has one.

    Its number is no more than its place in this file, as the next file may start at 1 again.
    """
    videos = {str(video.get("id")): _fields(video) for video in _objects(coco.get("videos"))}
    annotated: dict[str, dict[str, str]] = defaultdict(dict)
    for annotation in _objects(coco["annotations"]):
        fields = _fields(_without(annotation, {"segmentation", "bbox"}))
        annotated[str(annotation.get("image_id"))] |= _ids_among(fields)
    images = []
    for image in coco["images"]:
        if isinstance(image, dict):
            image = annotated[str(image.get("id"))] | _without(image, _COCO_OWN_KEYS)
            video = videos.get(str(image.get("video_id")), {})
            image = _ids_among(video) | image
            name = next((video[key] for key in ("name", *_NAME_KEYS) if key in video), None)
            if name:
                image["video_id"] = name
        images.append(image)
    return images


def _objects(listed: Any) -> list[dict[str, Any]]:
    return [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []


def _without(item: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in item.items() if key not in keys}


def _ids_among(fields: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in fields.items() if _is_id(key)}


@lru_cache(maxsize=256)
def _is_id(key: str) -> bool:
    field, _ = meaning(key) or (None, 0)
    return field in ("patient", "series")


def _object(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, and refuse a repeated key, which would hide a list."""
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise BusdataError(f"{path} has the key '{max(keys, key=keys.count)}' twice in one object. Join the two.")
    return dict(pairs)


def _has_parts(content: Any) -> bool:
    return isinstance(content, dict) and any(place_of([key]) and isinstance(content[key], list) for key in content)


def _is_list_of_rounds(content: Any) -> bool:
    return isinstance(content, list) and bool(content) and all(map(_has_parts, content))


def _parts(path: Path, content: dict[str, Any], round: str | None, stated: StatedColumns) -> Iterator[Entry]:
    """Read an object of parts, in which rounds may be nested."""
    for key, value in content.items():
        place = place_of([key])
        where = _joined(str(path), round, f"under '{key}'")
        if _has_parts(value):
            yield from _parts(path, value, _joined(round, key), stated)
        elif _is_list_of_rounds(value):
            for number, parts in enumerate(value):
                yield from _parts(path, parts, f"{key} {number}", stated)
        elif place and isinstance(value, list):
            yield from _items(path, value, place._replace(round=round or place.round), where, stated)
        elif _holds_names(key, value):
            raise BusdataError(f"{where}: this is no part. Make it a list called train, val, test or excluded.")


def _joined(*texts: str | None) -> str:
    return ", ".join(filter(None, texts))


def _holds_names(key: str, value: Any) -> bool:
    """Whether a value may name samples. Any list of texts may, unless its key is known to describe the dataset."""
    is_metadata = compact(key) in _METADATA_KEYS
    if isinstance(value, dict):
        return not is_metadata and any(_holds_names(*pair) for pair in value.items())
    for item in value if isinstance(value, list) else ():
        for name in _names(item):
            if is_media(str(name)) or (not is_metadata and isinstance(name, str | list)):
                return True
    return False


def _items(path: Path, items: list[Any], place: Place, where: str, stated: StatedColumns) -> Iterator[Entry]:
    """Read a list of names, or of objects that have one."""
    table = with_stated(_as_table(path, items), stated)
    sheet = Sheet(table, path.parent)
    for item, row in zip(items, table.rows, strict=True):
        names = _names(item)
        if not names or not all(isinstance(name, str) and name for name in names):
            raise BusdataError(
                f'{where}: {json.dumps(item)[:80]} is no name. Write a name in quotes, or {{"image": NAME}}; '
                "a bare number may be a position, whose order is unknown."
            )
        placed = place
        if place.part == "train" and place.fold is None:
            placed = place._replace(fold=_fold(item, where))
        for name in names:
            yield Entry(Name(_spellings(name), path.parent), placed, where, sheet, row.cells)


def _as_table(path: Path, items: list[Any]) -> Table:
    """Make a row of each item. Its name is in the first column, under the key by which the first item gives it."""
    described = []
    for item in items:
        key = _name_key(item)
        described.append(_fields(_without(item, {key})) if key else {})
    first = (_name_key(items[0]) if items else None) or "image"
    headers = [key for key in dict.fromkeys(chain.from_iterable(described)) if key != first]
    rows = []
    for number, (item, fields) in enumerate(zip(items, described, strict=True), 1):
        name = str(next(iter(_names(item)), ""))
        rows.append(TableRow(number, (name, *(fields.get(header, "") for header in headers))))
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
    """List an item's names, of which MONAI gives one for each channel."""
    name = item.get(_name_key(item)) if isinstance(item, dict) else item
    return name if isinstance(name, list) and isinstance(item, dict) else [name]


def _fold(item: Any, where: str) -> int | None:
    """Read an item's fold. MONAI trains on it in every fold but its own, so on one of fold -1 always."""
    written = item.get("fold") if isinstance(item, dict) else None
    fold = fold_called(str(written))
    if fold is None and written not in (None, -1):
        raise BusdataError(f"{where}: '{written}' is no fold. Write its number.")
    return fold


def _spellings(name: str) -> tuple[str, ...]:
    """Spell a name as a file too: nnU-Net names a case, whose first channel is the file CASE_0000."""
    return (name,) if is_media(name) else (name + NNUNET_CHANNEL, name)


def with_nnunet_images(path: Path, entries: list[Entry]) -> list[Entry]:
    """In nnU-Net's own folder, name each case by its file in imagesTr, and add imagesTs as the test part."""
    training, test = path.with_name("imagesTr"), path.with_name("imagesTs")
    if path.name != NNUNET or not training.is_dir():
        return entries
    files = {stem(name): f"imagesTr/{name}" for name in Tree.scan(training).files}
    renamed = []
    for entry in entries:
        spellings = entry.name.spellings
        file = files.get(spellings[0], spellings[-1])
        renamed.append(entry._replace(name=entry.name._replace(spellings=(file,))))
    if test.is_dir():
        renamed += read_folder(Tree.scan(test), ("test",))
    return renamed
