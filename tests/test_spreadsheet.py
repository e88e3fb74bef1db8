import pandas as pd

from busdata.spreadsheet import as_csv, from_csv


def test_formulas_are_written_as_text_and_read_back():
    rows = pd.DataFrame({"path": ["=1+1.png", " -a.png", "@b", "'quoted", "a=b", "007", "NA", "'=c.png"]})
    content = as_csv(rows)
    assert content.split(b"\r\n")[1:4] == [b"'=1+1.png", b"' -a.png", b"'@b"]
    assert from_csv(content)["path"].tolist() == rows["path"].tolist()
