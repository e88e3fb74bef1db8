import pytest

from busdata.findings import Finding
from busdata.sources import SOURCES, recognise
from busdata.sources.record import Options, PatientRule, Record
from busdata.sources.tree import Tree


class Reading:
    def __init__(self, path, source=None, table=None):
        self.source, self.tree = recognise(Tree.scan(path), source)
        items = list(self.source.read(self.tree, Options(table)))
        self.records = {item.path: item for item in items if isinstance(item, Record)}
        self.findings = [item for item in items if isinstance(item, Finding)]
        self.rule = next((item for item in items if isinstance(item, PatientRule)), PatientRule())
        self.checks = [(finding.check, finding.path) for finding in self.findings]

    def column(self, name):
        return {path: getattr(record, name) for path, record in self.records.items()}


@pytest.fixture
def read():
    return Reading


@pytest.fixture
def lay_out(tmp_path):
    """Readers go by names, so the images are empty files. `texts` gives other files their content."""

    def write(*names, texts=None):
        for name, text in (dict.fromkeys(names, "") | (texts or {})).items():
            path = tmp_path / "data" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        return tmp_path / "data"

    return write


class Own:
    def __init__(self, path, source="folder", **options):
        items = list(SOURCES[source].read(Tree.scan(path), Options(**options)))
        self.records = {item.path: item for item in items if isinstance(item, Record)}
        self.findings = [item for item in items if isinstance(item, Finding)]
        self.rule = next(item for item in items if isinstance(item, PatientRule))
        self.checks = [(finding.check, finding.path) for finding in self.findings]

    def values(self, *names):
        rows = [tuple(getattr(record, name) for name in names) for record in self.records.values()]
        return rows if names[1:] else [value for (value,) in rows]


@pytest.fixture
def own():
    return Own
