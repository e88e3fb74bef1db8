import openpyxl
import pytest

from busdata.errors import BusdataError
from busdata.names import as_path
from busdata.sources.columns import is_column
from busdata.sources.table import read_given

CLEAN = "image,patient,label\na.png,007,benign\nb.png,7,malignant\n"
ROWS = [("a.png", "007", "benign"), ("b.png", "7", "malignant")]


@pytest.fixture
def load(tmp_path):
    def save_and_read(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_given(tmp_path / name, is_column)[0]

    return save_and_read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("image,patient", "IMAGE,Patient"),
        CLEAN + "image,patient,label\n",
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Patients, scans, labels and more\nExported;today\n\n" + CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_rows(load, text):
    table = load(text)
    assert [table.find(name) for name in ("image", "patient", "label")] == [0, 1, 2]
    assert [row.cells for row in table.rows] == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "c.png,8", "line 4 has 2 cells"),
        (CLEAN + "c.png,8,benign,x\n", "line 4 has 4 cells"),
        (CLEAN.replace("007", '"007'), "line 2 opens a quote"),
        ('image,patient\na.png,"1\nb.png,2"\n', "line 2 opens a quote"),
        (CLEAN + "\0\0\0", "line 4 holds binary"),
        (CLEAN.replace("7,m", "é,m").encode("cp1252"), "line 3 is not UTF-8"),
        ("\n", "is empty"),
        ("0.png,1,normal\n" + CLEAN, "line 1 looks like data, but lies above the header in line 2"),
        ("a,7\nimage,patient\nz,7\n", "line 1 looks like data"),
    ],
)
def test_damage_is_named_with_its_line(load, content, cause):
    with pytest.raises(BusdataError, match=rf"t\.csv,? {cause}"):
        load(content)


@pytest.mark.parametrize(("name", "cause"), [("t.xlsx", "damaged"), ("t.xls", "Save it as .xlsx")])
def test_a_workbook_that_cannot_be_read_is_explained(load, name, cause):
    with pytest.raises(BusdataError, match=cause):
        load(b"PK\x03\x04", name)


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Our scans"], [], ["image", "patient"], ["a.png", 7], ["b.png"], ["c.png", 8.0]):
        book.active.append(row)
    book.active["B4"].number_format = "000"
    book.active.merge_cells("B4:B5")
    book.create_sheet("empty")
    book.save(tmp_path / "t.xlsx")
    (table,) = read_given(tmp_path / "t.xlsx", is_column)
    assert table.rows == ((4, ("a.png", "007")), (5, ("b.png", "007")), (6, ("c.png", "8")))


def test_numbers_take_a_decimal_comma_unless_it_is_ambiguous(load):
    table = load("image;size\na;0,075\nb;1.5\nc;NaN\nd;1,234\n")
    assert [table.number(row, 1) for row in table.rows[:3]] == [0.075, 1.5, None]
    with pytest.raises(BusdataError, match="line 5: the comma in 1,234"):
        table.number(table.rows[3], 1)


def test_paths_become_posix():
    assert as_path(".\\benign\\\\a 1.png") == "benign/a 1.png"
