"""Imports run one way: a module may import its own package and those on lower lines."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = """
busdata.__main__
busdata.cli
busdata.__init__
busdata.api
busdata.inference busdata.predicting busdata.survey
busdata_trainers.__init__
busdata_trainers.training busdata_trainers.dataset
busdata_trainers.fold_data busdata_trainers.segmenter
busdata_trainers.engine busdata_trainers.ratnet busdata_trainers.text_guided
busdata_trainers.learner
busdata_trainers.data
busdata_trainers.settings busdata_trainers.outcome busdata_trainers.extra
busdata.scoring busdata.frame_cache
busdata.exports busdata.phantoms
busdata.workspace
busdata.auditing
busdata.report
busdata.priors busdata.decisions
busdata.splits
busdata.checks
busdata.ingestion
busdata.duplicates busdata.sources
busdata.media busdata.parallel
busdata.store busdata.graph
busdata.name_index
busdata.names busdata.questions
busdata.arguments busdata.spreadsheet busdata.kinds busdata.arrays busdata.errors busdata.findings busdata.wording
"""
HEIGHT = {name: height for height, line in enumerate(LAYERS.splitlines()[::-1]) for name in line.split()}
# All that the trainers may import of busdata.
FOR_THE_TRAINERS = (
    "busdata.workspace",
    "busdata.splits.split",
    "busdata.media",
    "busdata.errors",
    "busdata.scoring.run",  # the folder that they write
    "busdata.frame_cache",  # the frames that they read
    "busdata.priors.rectangle",  # RAT-Net's regions
    "busdata.duplicates.groups.unit_ids",  # which samples are frames of one series
    "busdata.store.atomic",  # for checkpoints and logs
    "busdata.arrays",
    "busdata.__version__",
)


def imports():
    """(importer, imported) for every import statement, those inside functions too."""
    for source in (ROOT / "busdata", ROOT / "trainers" / "busdata_trainers"):
        for path in source.rglob("*.py"):
            own = ".".join(path.relative_to(source.parent).with_suffix("").parts[:2])
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    assert not getattr(node, "level", 0), f"{path} has a relative import"
                    base = [node.module] if isinstance(node, ast.ImportFrom) else []
                    yield from ((own, ".".join([*base, alias.name]).split(".")) for alias in node.names)


@pytest.fixture(scope="module")
def edges():
    return list(imports())


def test_imports_run_down_the_layers(edges):
    assert {own for own, _ in edges} <= set(HEIGHT), "give each new package its layer"
    inner = {(own, ".".join(name[:2])) for own, name in edges if ".".join(name[:2]) in HEIGHT}
    assert len(inner) > 100
    assert {(own, other) for own, other in inner if own != other and HEIGHT[other] >= HEIGHT[own]} == set()


def test_the_trainers_keep_to_their_interface(edges):
    used = {".".join(name) for own, name in edges if own.startswith("busdata_trainers.") and name[0] == "busdata"}
    allowed = tuple(f"{name}." for name in FOR_THE_TRAINERS)
    assert {name for name in used if not f"{name}.".startswith(allowed)} == set()
    assert all(any(f"{name}.".startswith(start) for name in used) for start in allowed), "drop what is not needed"


def test_curation_imports_nothing_of_the_train_extra(edges):
    from busdata_trainers.extra import PACKAGES

    assert {own for own, name in edges if name[0] in PACKAGES and own.startswith("busdata.")} == set()
