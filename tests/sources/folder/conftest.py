import pytest

from busdata.findings import Finding
from busdata.sources import SOURCES
from busdata.sources.record import Options, PatientRule, Record
from busdata.sources.tree import Tree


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
