import pytest

from busdata.errors import BusdataError

BUSI = ["Dataset_BUSI_with_GT/benign/benign (1).png", "Dataset_BUSI_with_GT/normal/normal (1).png"]


@pytest.mark.parametrize("other", ["mine/scan.png", "BUSBRA/Images/bus_0001-l.png", "mine/scan.dcm"])
@pytest.mark.parametrize("source", [None, "busi"])
def test_images_beside_a_dataset_are_never_dropped(lay_out, read, other, source):
    with pytest.raises(BusdataError, match=f"1 other image file such as {other}"):
        read(lay_out(*BUSI, other), source)


def test_patients_beside_a_dataset_are_never_dropped(lay_out, read):
    with pytest.raises(BusdataError, match=r"patients in .*p\.csv"):
        read(lay_out(*BUSI, texts={"p.csv": "image,patient\nbenign (1),1\n"}))


def test_the_download_may_lie_beside_the_dataset(lay_out, read):
    assert read(lay_out(*BUSI, "busi.zip", "notes.txt")).source.card.id == "busi"


def test_folder_reads_everything_on_request(lay_out, read):
    assert list(read(lay_out(*BUSI, "scan.png"), "folder").records) == [*BUSI, "scan.png"]


@pytest.mark.parametrize(
    "names",
    [
        ["benign/benign (1).png", "benign/benign (2).png", "benign/scan.png"],
        ["a/benign/benign (1).png", "b/cyst (1).png"],
        ["benign/benign (1).png", "benign/benign (900).png"],
        ["Images/bus_0001-l.png", "Images/bus_0001-x.png"],
    ],
)
def test_a_resemblance_is_read_whole(lay_out, read, names):
    reading = read(lay_out(*names))
    assert (reading.source.card.id, list(reading.records)) == ("folder", names)


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("notes.txt", None, "holds no picture"),
        ("a.npy", None, "1 NumPy file"),
        ("a.png", "bussi", "Choose one of busi, bus-bra, .*, folder"),
        ("a.png", "bus-bra", "not laid out as BUS-BRA"),
    ],
)
def test_what_cannot_be_read_is_explained(lay_out, read, name, source, cause):
    with pytest.raises(BusdataError, match=cause):
        read(lay_out(name), source)
