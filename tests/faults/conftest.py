import os
import shutil
from collections import Counter

import pytest

from tests.faults.study import Study

collect_ignore_glob = [] if hasattr(os, "fork") else ["*"]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("faults") / "study")
    study.build()
    shutil.copytree(study.root, study.root.with_name("pristine"))
    return study


@pytest.fixture
def study(built):
    """Always at one path, since a workspace stores where its data is."""
    built.reset()
    return built


@pytest.fixture
def ends(request):
    """How a test's rounds ended, which pytest -s shows."""
    yield (counts := Counter())
    print(f"\n{request.node.name}: {dict(counts)}")
