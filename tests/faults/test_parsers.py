"""Whatever is done to a valid file, the outcome is a result, a finding or a BusdataError."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from busdata.decisions.sheet import read_decisions, write_decisions
from busdata.decisions.tracing import trace_decisions
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.samples import read_dataset
from busdata.media.formats import open_frames, open_masks
from busdata.media.pixels import Unreadable
from busdata.phantoms import files
from busdata.phantoms.files import write_workbook
from busdata.phantoms.layouts import LAYOUTS
from busdata.sources import recognise
from busdata.sources.tree import Tree
from busdata.splits.external.listing import read_listing
from busdata.store.cache import open_cache
from busdata.store.folder import Store
from busdata.workspace import Workspace
from tests.faults.mutations import fuzz
from tests.media.folders import LESION, NIPPLE, VOLUME
from tests.scenes import save, save_all

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

STILLS = {"a.png": VOLUME[0], "b.png": VOLUME[1], "c.png": VOLUME[2]}
TABLE = [["image", "patient", "label", "side", "pixel_size_mm", "mask"], ["a.png", 7, "benign", "L", 0.1, "m.png"]]
TABLE += [["b.png", 7, "malignant", "R", 0.2, ""], ["c.png", "P2", "normal", "", 0.1, ""]]
OUTLINE = [[2, 2], [12, 3], [9, 11]]
SHAPES = [("polygon", OUTLINE), ("circle", OUTLINE[:2]), ("rectangle", OUTLINE[1:])]
DOCUMENTS = {
    "table.csv": "\n".join(",".join(map(str, row)) for row in TABLE),
    "a.json": {
        "imagePath": "a.png",
        "imageHeight": 18,
        "imageWidth": 26,
        "shapes": [{"label": "tumor", "shape_type": kind, "points": points} for kind, points in SHAPES],
    },
    "b.json": OUTLINE,
    "coco.json": {
        "images": [{"id": 1, "file_name": "a.png", "height": 18, "width": 26}, {"id": 2, "file_name": "b.png"}],
        "categories": [{"id": 1, "name": "benign"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "segmentation": [[2, 2, 12, 3, 9, 11]]},
            {"image_id": 2, "category_id": 1, "bbox": [2, 3, 8, 9]},
        ],
    },
    "c.txt": "0 0.5 0.5 0.2 0.3\n0 0.1 0.1 0.4 0.1 0.3 0.5\n",
    "c.xml": "<annotation><object><bndbox><xmin>2</xmin></bndbox></object></annotation>",
}
SPLITS = {
    "parts.csv": "image,patient,split,fold\n000.png,1,train,0\n001.png,2,train,1\n002.png#0,3,test,\n",
    "flags.csv": "ID,kFold,valid_1,is_test\n000,1,NaN,0\n001,2,1,0\n002,2,0,1\n",
    "rounds.json": [{"train": ["000", "001"], "val": ["002"]}, {"train": ["002"], "val": ["000", "001"]}],
    "monai.json": {"training": [{"image": ["000.png"], "fold": 1}], "fold_2": ["001.png"], "test": ["002.png"]},
    "ids.csv": "image,other,Hosp No,video,dataset,split\n000.png,001.png,7,1,a,train\n002.png,,7,2,b,test\n",
    "train.json": {
        "images": [{"id": 1, "file_name": "000.png", "video_id": 1, "meta": {"mrn": "A7"}}],
        "videos": [{"id": 1, "name": "v", "patient_id": 7}],
        "annotations": [{"image_id": 1, "attributes": {"subject": 7}}],
    },
    "train1.txt": "000.png 1\nopen/001.png 0\n",
}
DECISIONS = (
    "decision,sample,other,label,note,undone,time,other_pixels\n"
    "confirm,open/002.png,open/003.png,,seen,,2025-01-31T14:05:00+01:00,\nreject,open/000.png,open/copy.png,,,no,,\n"
    "relabel,ward/0.dcm,,benign,,,,\nexclude,open/001.png,,,,yes,,\n"
    "confirm,open/001.png,open/003.png,,,,,px-0123456789abcdef-048c-x2\n"
)


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def volume_and_mask(data, kind):
    segments = {"tumor": LESION, "nipple": NIPPLE | LESION}
    if kind == "dcm":
        image = files.write_dicom(data / "v.dcm", VOLUME, files.SPACING, PatientID="7", ImageLaterality="L")
        return image, files.write_dicom_seg(data / "s.dcm", segments, [image])
    if kind == "seg.nrrd":
        return files.write_nrrd(data / "v.nhdr", VOLUME), files.write_seg_nrrd(data / "v.seg.nrrd", segments, crop=True)
    writer = {"nrrd": files.write_nrrd, "nii": files.write_nifti}.get(kind.split(".")[0], files.write_metaimage)
    return writer(data / f"v.{kind}", VOLUME), writer(data / f"v_mask.{kind}", LESION.astype(np.float32))


@pytest.fixture
def ingest(tmp_path):
    """All that ingestion does, short of storing it."""

    def ingest(root, segment=None):
        found, tree = recognise(Tree.scan(root))
        with open_cache(tmp_path / "cache") as cache:
            dataset = Dataset("data", found.card.id, str(tree.root), segment=segment)
            return read_dataset(dataset, tree, cache, lambda: b"key")

    return ingest


def outcome(reading, sound):
    if reading.samples.digest == sound.samples.digest:
        return "same"
    return "finding" if reading.findings != sound.findings else "other result"


@pytest.mark.parametrize("kind", ["nrrd", "seg.nrrd", "nii", "nii.gz", "mha", "mhd", "dcm"])
def test_volumes_and_their_masks(data, kind, ingest, ends):
    image, mask = volume_and_mask(data, kind)
    segment = "tumor" if kind in ("seg.nrrd", "dcm") else None
    tree, sound = Tree.scan(data), ingest(data, segment)
    assert sound.samples.rows["lesion_pixels"].sum() == LESION.sum()

    def decode(_):
        try:
            clip = open_frames(tree, image.name)
            frames, masks = (
                np.array(list(clip.frames)),
                np.array(list(open_masks(tree, mask.name, [image.name], None, segment))),
            )
        except Unreadable:
            return "finding"
        assert frames.shape == masks.shape and frames.dtype == np.uint8 and masks.max() <= 1
        assert all(length is None or 0 < length < np.inf for length in clip.spacing)
        assert kind not in ("nrrd", "seg.nrrd", "nii.gz") or frames.size == VOLUME.size  # these have a checksum
        return "same" if np.array_equal(frames, VOLUME) and np.array_equal(masks, LESION) else "other result"

    ends += fuzz([image, mask], decode, 60, kind)
    ends += fuzz(
        [image, mask], lambda _: outcome(ingest(data, segment), sound), 15 if kind == "dcm" else 2, f"whole {kind}"
    )


@pytest.mark.parametrize("name", [*DOCUMENTS, "table.xlsx"])
def test_tables_and_drawings(data, name, ingest, ends):
    save_all(data, STILLS | ({"m.png": LESION[1] > 0} if "table" in name else {}))
    write(data / name, DOCUMENTS[name]) if name in DOCUMENTS else write_workbook(data / name, TABLE)
    sound = ingest(data)
    assert name == "c.xml" or set(sound.samples.rows["supervision"]) != {"none"}
    ends += fuzz([data / name], lambda _: outcome(ingest(data), sound), 10, name)


@pytest.mark.parametrize("source", ["bus-bra", "tn3k", "mmotu", "lus", "videobus", "tdsc-abus"])
def test_the_documents_of_published_datasets(data, source, ends):
    LAYOUTS[source](root := data / LAYOUTS[source].folder, 3)
    paths = [path for path in sorted(root.rglob("*")) if path.suffix in (".csv", ".txt", ".json")]

    def read(_):
        found, tree = recognise(Tree.scan(root), source)
        return list(found.read(tree, Dataset("data", source, str(root)).options))

    sound = read(None)
    ends += fuzz(paths, lambda _: "same" if read(_) == sound else "other result", 20, source)


def test_a_changed_archive_never_gives_other_pixels(data, ingest, ends):
    write(save_all(data, STILLS) / "table.csv", "image,patient\na,1\nb,1\nc,2\n")
    save(data / "a_mask.png", LESION[1] > 0)
    archive = data.with_name(shutil.make_archive(data, "zip", data).rpartition("/")[2])
    sound = ingest(archive)

    def read(_):
        reading = ingest(archive)
        pixels = set(reading.samples.rows["pixel_hash"].dropna())
        assert pixels <= set(sound.samples.rows["pixel_hash"])
        return outcome(reading, sound)

    ends += fuzz([archive], read, 30, "zip")


def test_foreign_splits(study, tmp_path, ends):
    workspace, samples = Store(study.manifests), study.call("audit").samples
    paths = [write(tmp_path / name, content) for name, content in SPLITS.items()]
    write_workbook(tmp_path / "s.xlsx", [["image", "split"], ["000.png", "train"], ["001.png", "test"]])
    pd.read_parquet(workspace.root / "splits/main.parquet").to_parquet(tmp_path / "s.parquet", compression=None)

    def read(path):
        rounds = opened.resolve(read_listing([path])).rounds
        assert all(set(one.rows["sample_id"]) <= set(samples["sample_id"]) for one in rounds)
        return "read"

    with Workspace.open(study.manifests) as opened:
        ends += fuzz([*paths, tmp_path / "s.xlsx", tmp_path / "s.parquet"], read, 150, "splits")


def test_decisions(study, tmp_path, ends):
    samples = study.call("audit").samples

    def read(path):
        decisions = read_decisions(path)
        (tmp_path / "again.csv").write_bytes(write_decisions(decisions))
        assert read_decisions(tmp_path / "again.csv") == decisions
        trace_decisions(decisions, samples)
        return "read"

    ends += fuzz([write(tmp_path / "decisions.csv", DECISIONS)], read, 150, "decisions")
