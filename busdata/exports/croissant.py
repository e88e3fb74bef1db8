"""Croissant 1.0 metadata over the sheet, the images and the masks."""

from datetime import date
from typing import Any

import pandas as pd

from busdata.exports.cases import PICTURE, VOLUME
from busdata.exports.format import CARD, Bundle, Format
from busdata.exports.sheet import COLUMNS
from busdata.sources.contents import SHEET
from busdata.store.digests import digest

Node = dict[str, Any]

METADATA = "croissant.json"
MEDIA_TYPES = {PICTURE: "image/png", VOLUME: "application/gzip"}
TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in TERMS.split()},
}


def _index(bundle: Bundle) -> list[str]:
    cases = bundle.cases
    sheet = {"@type": "cr:FileObject", "@id": SHEET, "name": SHEET, "contentUrl": SHEET, "encodingFormat": "text/csv"}
    files = [sheet | {"sha256": digest((bundle.folder / SHEET).read_bytes())}]
    columns = [_field(f"samples/{name}", _type(cases[name]), "fileObject", SHEET, column=name) for name in COLUMNS]
    records = [_records("samples", "name", columns)]
    for column in ("image", "mask"):
        endings = sorted(set(cases["ending"][cases[column].notna()]))
        if endings:
            files.append(_file_set(f"{column}s", endings))
        if endings == [PICTURE]:  # mlcroissant cannot read a volume
            records.append(_pictures(f"{column}s"))
    bundle.write_json(METADATA, _about(bundle) | {"distribution": files, "recordSet": records})
    return [f"Before you publish {METADATA}, set its `url` and `creator`, and its `license` where that is not stated."]


def _about(bundle: Bundle) -> Node:
    sources = bundle.sources
    return {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": bundle.split,
        "description": f"Ultrasound images of {', '.join(sources)}, in the split {bundle.split}. See {CARD}.",
        "license": [f"{name}: {card.licence or 'not stated'}" for name, card in sources.items()],
        "url": CARD,
        "creator": [{"@type": "sc:Organization", "name": f"The makers of {name}"} for name in sources],
        "citeAs": "; ".join(card.citation or name for name, card in sources.items()),
        "datePublished": date.today().isoformat(),
        "version": "1.0.0",
    }


def _file_set(folder: str, endings: list[str]) -> Node:
    node = {"@type": "cr:FileSet", "@id": f"{folder}-files", "name": f"{folder}-files", "includes": f"{folder}/*"}
    return node | {"encodingFormat": [MEDIA_TYPES[ending] for ending in endings]}


def _pictures(folder: str) -> Node:
    path = _field(f"{folder}/path", "sc:Text", "fileSet", f"{folder}-files", fileProperty="fullpath")
    content = _field(f"{folder}/content", "sc:ImageObject", "fileSet", f"{folder}-files", fileProperty="content")
    return _records(folder, "path", [path, content])


def _records(name: str, key: str, fields: list[Node]) -> Node:
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "key": {"@id": f"{name}/{key}"}, "field": fields}


def _field(name: str, data_type: str, kind: str, origin: str, **extract: str) -> Node:
    source = {kind: {"@id": origin}, "extract": extract}
    return {"@type": "cr:Field", "@id": name, "name": name, "dataType": data_type, "source": source}


def _type(column: "pd.Series[Any]") -> str:
    return {"i": "sc:Integer", "f": "sc:Float"}.get(column.dtype.kind, "sc:Text")


FORMAT = Format("Croissant", _index)
