import pytest

import busdata
from tests.exports import studies


@pytest.fixture(scope="session")
def stills(tmp_path_factory):
    return studies.stills(tmp_path_factory.mktemp("stills"))


@pytest.fixture(scope="session")
def volumes(tmp_path_factory):
    return studies.volumes(tmp_path_factory.mktemp("volumes"))


@pytest.fixture
def export(tmp_path):
    def run(manifests, format, split="plain", out="out", **options):
        return busdata.export(format, split=split, out=tmp_path / out, manifests=manifests, **options)

    return run
