import io

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder

from busdata.media.pixels import Unreadable
from busdata.phantoms.files import write_dicom
from tests.media.folders import VOLUME, edit, frames, spacing

CINE = np.tile(VOLUME[:2], (1, 2, 2))  # OpenJPEG needs 32 pixels a side
COLOUR = np.stack([CINE, CINE[::-1], CINE // 2], -1)


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def region(delta=0.01, right=25, bottom=17, spatial_format=1, units=3):
    return item(
        RegionSpatialFormat=spatial_format,
        PhysicalUnitsXDirection=units,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=2 * delta,
        PhysicalDeltaY=delta,
        RegionLocationMaxX1=right,
        RegionLocationMaxY1=bottom,
    )


def write_colour(path, planar=0):
    data = (COLOUR.transpose(0, 3, 1, 2) if planar else COLOUR).tobytes()
    return write_dicom(
        path, CINE, SamplesPerPixel=3, PhotometricInterpretation="RGB", PlanarConfiguration=planar, PixelData=data
    )


def recode(path, syntax):
    if syntax == uid.JPEGLosslessSV1:
        gdcm = pytest.importorskip("gdcm")  # imported before zlib, it corrupts the heap
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        return path
    dataset = dcmread(path)
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLosslessSV1,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
@pytest.mark.parametrize(
    "write",
    [lambda path: write_dicom(path, CINE), lambda path: write_dicom(path, CINE * np.uint16(16)), write_colour],
    ids=["grey", "deep", "colour"],
)
def test_lossless_compression_changes_nothing_and_truncation_is_found(tmp_path, capfd, syntax, write):
    path = write(tmp_path / "a.dcm")
    expected = frames(path)
    assert np.array_equal(frames(recode(path, syntax)), expected)
    whole = path.read_bytes()
    for part in (0.4, 0.6, 0.95):
        path.write_bytes(whole[: int(part * len(whole))])
        with pytest.raises(Unreadable, match="cut short"):
            frames(path)
    assert not capfd.readouterr().err


def test_colour_stored_in_planes_is_read(tmp_path):
    expected = [np.asarray(Image.fromarray(frame).convert("L")) for frame in COLOUR]
    assert np.array_equal(frames(write_colour(tmp_path / "a", 1)), frames(write_colour(tmp_path / "b")))
    assert np.abs(frames(tmp_path / "a").astype(int) - expected).max() <= 1


def test_a_jpeg_is_converted_from_ybr_once(tmp_path):
    file = io.BytesIO()
    Image.fromarray(CINE[0]).convert("RGB").save(file, "JPEG", quality=98)
    dataset = dcmread(write_colour(tmp_path / "a"))
    dataset.update(
        {"NumberOfFrames": 1, "PhotometricInterpretation": "YBR_FULL_422", "PixelData": encapsulate([file.getvalue()])}
    )
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.save_as(tmp_path / "a")
    assert np.abs(frames(tmp_path / "a")[0] - CINE[0].astype(int)).mean() < 2


def test_monochrome1_and_palettes_are_applied(tmp_path):
    assert np.array_equal(
        frames(write_dicom(tmp_path / "a", 255 - CINE, PhotometricInterpretation="MONOCHROME1")), CINE
    )
    tags = {"PhotometricInterpretation": "PALETTE COLOR"}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = (np.arange(256)[::-1] << 8).astype("<u2").tobytes()
    assert np.array_equal(frames(write_dicom(tmp_path / "b", 255 - CINE, **tags)), CINE)


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ([region(), region(0.5, spatial_format=3), region(0.5, units=4)], (0.1, 0.2, None)),
        ([region(), region(0.02)], (None, None, None)),
        ([region(right=51, bottom=35)], (None, None, None)),
        ([region(0.0)], (None, None, None)),
    ],
    ids=["with a waveform", "two scales", "stale", "zero"],
)
def test_spacing_comes_from_ultrasound_regions(tmp_path, regions, expected):
    assert spacing(write_dicom(tmp_path / "a", VOLUME, SequenceOfUltrasoundRegions=regions)) == expected


@pytest.mark.parametrize(("heights", "gap"), [([0, 0.5, 1, 1.5, 2], 0.5), ([0, 0.5, 1, 2, 2.5], None)])
def test_an_enhanced_file_has_the_spacing_of_its_frames(tmp_path, heights, gap):
    path = write_dicom(
        tmp_path / "a",
        VOLUME,
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[item(PixelSpacing=[0.1, 0.2], SliceThickness=3)])],
        PerFrameFunctionalGroupsSequence=[
            item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in heights
        ],
    )
    assert spacing(path) == (0.1, 0.2, gap)


def test_missing_codecs_are_named(tmp_path, monkeypatch):
    path = recode(write_dicom(tmp_path / "a", CINE), uid.JPEGLSLossless)
    monkeypatch.delitem(get_decoder(uid.JPEGLSLossless)._available, "pyjpegls")
    with pytest.raises(Unreadable, match="pip install pyjpegls"):
        frames(path)
    with pytest.raises(Unreadable, match="no codec for its compression, JPEG 2000 Part 2"):
        frames(edit(path, uid.JPEGLSLossless.encode(), uid.JPEG2000MC.encode()))


@pytest.mark.parametrize("tags", [{"Rows": 65535, "Columns": 65535}, {"NumberOfFrames": 2**30}])
def test_absurd_sizes_are_refused_on_opening(tmp_path, tags):
    with pytest.raises(Unreadable, match="the limit is"):
        spacing(write_dicom(tmp_path / "a", VOLUME, **tags))
