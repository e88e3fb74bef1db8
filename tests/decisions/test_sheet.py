import csv
import io

import openpyxl
import pytest

from busdata import BusdataError
from busdata.decisions.sheet import Decision, Reference, read_decisions, write_decisions

HEADER = "decision,sample,other,label,undone,time,sample_pixels"


def read(tmp_path, content):
    (path := tmp_path / "decisions.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_decisions(path)


@pytest.mark.parametrize("text", ["=1+1", "+x", "-x", "@x", "'=x", "''-x", "'x", '="007"', 'Żółć, "a";b'])
def test_text_comes_back_and_is_never_a_formula(tmp_path, text):
    pair = Reference(text, "1234567890e12345", "00e1", 2), Reference(f"{text}/b", "0" * 16, "abcd")
    decisions = [Decision("reject", pair, "", text, True, "2025-01-31T14:05:00.000Z", {text: text})]
    written = write_decisions(decisions)
    assert read(tmp_path, written) == decisions
    rows = csv.reader(io.StringIO(written.decode("utf-8-sig")))
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]


def test_a_file_as_a_spreadsheet_saves_it(tmp_path):
    expected = [Decision("relabel", (Reference("=s/a.png"),), "malignant", time="2025-01-31T13:00:00.000Z")]
    text = "My review;;;\r\n\r\nLabel;Sample;DECISION;Time\r\nM; =s/a.png ;Relabelled;2025-01-31 14:00+01:00\r\n;;;\r\n"
    assert read(tmp_path, text) == expected
    book = openpyxl.Workbook()
    book.active.append(["Notes", "to self"])
    sheet = book.create_sheet()
    sheet.append(["decision", "sample", "label", "time"])
    sheet.append(["relabel", "'=s/a.png", "Malignant", "2025-01-31T13:00Z"])
    book.save(tmp_path / "decisions.xlsx")
    assert read_decisions(tmp_path / "decisions.xlsx") == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("drop,s/a,,,,,", "'drop' is no decision"),
        ("reject,s/a,,,,,", "needs an id under other"),
        ("exclude,,,,,,", "needs an id under sample"),
        ("exclude,s/a,s/b,,,,", "takes one sample"),
        ("exclude,s/a,,benign,,,", "takes no label"),
        ("relabel,s/a,,,,,", "'' is no label"),
        ("relabel,s/a,,cyst,,,", "'cyst' is no label"),
        ("exclude,s/a,,,maybe,,", "neither yes nor no"),
        ("exclude,s/a,,,,01/02/2025,", "the time '01/02/2025'"),
        ("exclude,s/a,,,,,1.2E+15", "under sample_pixels"),
        ("exclude,s/a", "has 2 cells"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, message):
    with pytest.raises(BusdataError, match=f"decisions.csv, line 3.*{message}"):
        read(tmp_path, f"{HEADER}\nexclude,s/z,,,,,\n{line}\n")


@pytest.mark.parametrize(
    ("header", "message"), [("a,b,kind", "lacks the columns"), (f"{HEADER},Sample", "two columns")]
)
def test_a_wrong_header(tmp_path, header, message):
    with pytest.raises(BusdataError, match=message):
        read(tmp_path, header)
