import operator
import pickle
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace

import dask
import numpy as np
import pyarrow.parquet as pq
import pytest
from distributed import Client
from typer.testing import CliRunner

import busdata
from busdata import BusdataError
from busdata.cli import app
from busdata.parallel import on_cluster, spread
from busdata.parallel.cluster import Cluster
from busdata.phantoms.edits import apply_edits
from tests.parallel.clusters import address_of, started
from tests.scenes import linked, phantom, save, save_all, save_stack, strangers, video


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        scheduler = stack.enter_context(started(tmp_path_factory.mktemp("scheduler")))
        address = address_of(scheduler)
        workers = [stack.enter_context(started(tmp_path_factory.mktemp("worker"), address)) for _ in range(2)]
        assert len(set(map(address_of, workers))) == 2
        client = stack.enter_context(Client(address, set_as_default=False))
        yield SimpleNamespace(address=address, client=client, scheduler=scheduler, workers=workers)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Stills with masks, cropped copies, a stack with its masks, a detached header and a damaged file."""
    root = save_all(tmp_path_factory.mktemp("scans") / "scans", strangers(40))
    for seed in range(4):
        save(root / f"{seed:03}_mask.png", phantom(seed).mask)
        save(root / f"copy{seed}.png", apply_edits(phantom(seed).image, ["crop"], np.random.default_rng(seed)))
    save_stack(root / "sweep.tif", video(100, 4))
    save_stack(root / "sweep_mask.tif", [np.pad(np.full((20, 20), 255, np.uint8), ((70, 70), (90, 90)))] * 4)
    (root / "volume.nhdr").write_text(
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 200 160 4\nencoding: raw\ndata file: volume.raw\n"
    )
    (root / "volume.raw").write_bytes(np.stack(video(101, 4)).tobytes())
    (root / "cut.png").write_bytes((root / "000.png").read_bytes()[:900])
    return root


@pytest.fixture(scope="module")
def local(scans, tmp_path_factory):
    workspace = tmp_path_factory.mktemp("local")
    audit = busdata.audit(scans, manifests=workspace)
    assert linked(audit) == {(f"{seed:03}.png", f"copy{seed}.png") for seed in range(4)}
    assert audit.finding_counts["unreadable"] == 1
    assert (len(audit.samples), audit.datasets[0].masks) == (53, 8)
    return digests(workspace)


@pytest.fixture
def sent(monkeypatch):
    """The pickle of each batch that goes to the cluster."""
    batches, submit = [], Cluster.submit

    def record(self, work, items):
        batches.append(pickle.dumps((work, items)))
        return submit(self, work, items)

    monkeypatch.setattr(Cluster, "submit", record)
    return batches


@pytest.fixture
def impatient():
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        yield


def digests(workspace):
    tables = workspace.rglob("*.parquet")
    return {path.relative_to(workspace): pq.read_schema(path).metadata[b"busdata"] for path in tables}


@contextmanager
def altered(cluster, code, **names):
    """The workers run `code`, which changes them through `patch`."""
    start = "import sys, pytest; patch = sys.patch = pytest.MonkeyPatch()\n"
    cluster.client.run(exec, start + code, names)
    try:
        yield
    finally:
        cluster.client.run(exec, "import sys; sys.patch.undo()", {})


def mounted(cluster, folder):
    """The workers find `folder` where the dataset should be."""
    code = "from busdata.sources.tree import Tree; patch.setattr(Tree, 'path', lambda tree, name: folder / name)"
    return altered(cluster, code, folder=folder)


def test_a_cluster_gives_the_local_tables(cluster, scans, local, workspace, sent):
    result = CliRunner().invoke(app, ["audit", str(scans), "-m", str(workspace), "--scheduler", cluster.address])
    assert result.exit_code == 0, result.stderr
    assert len(local) == 4
    assert digests(workspace) == local
    assert all(any(work in batch for batch in sent) for work in (b"scan_image", b"scan_mask", b"Fingerprint"))


def test_a_worker_is_told_only_of_its_own_files(cluster, scans, workspace, sent):
    workspace.mkdir()
    (workspace / "secret.key").write_bytes(key := bytes(range(32)))
    busdata.ingest(scans, manifests=workspace, scheduler=cluster.address)
    assert sum(b"000.png" in batch for batch in sent if b"scan_image" in batch) == 1
    assert max(map(len, sent)) < 6000
    assert not any(key in batch for batch in sent)


def test_known_content_is_not_sent_again(cluster, data, workspace, sent):
    busdata.ingest(save_all(data, strangers(2)), manifests=workspace)
    (data / "000.png").rename(data / "renamed.png")
    samples = busdata.ingest(data, manifests=workspace, scheduler=cluster.address).samples
    assert (samples["width"].tolist(), sent) == ([260, 260], [])


def test_workers_read_a_zip_file(cluster, scans, tmp_path):
    archive = shutil.make_archive(tmp_path / "scans", "zip", scans)
    busdata.ingest(archive, manifests=tmp_path / "here")
    busdata.ingest(archive, manifests=tmp_path / "there", scheduler=cluster.address)
    assert digests(tmp_path / "there") == digests(tmp_path / "here") != {}


def test_verify_decodes_on_the_cluster_and_does_not_blame_the_data_for_it(cluster, data, workspace, sent):
    busdata.ingest(save_all(data, strangers(2)), manifests=workspace)
    assert busdata.verify(manifests=workspace, scheduler=cluster.address).ok
    assert len(sent) == 1
    with mounted(cluster, data / "nothing"), pytest.raises(BusdataError, match="worker cannot open"):
        busdata.verify(manifests=workspace, scheduler=cluster.address)


def test_workers_without_the_files_are_named(cluster, scans, workspace, tmp_path):
    with mounted(cluster, tmp_path / "nothing"), pytest.raises(BusdataError, match=r"worker cannot open 000\.png"):
        busdata.audit(scans, manifests=workspace, scheduler=cluster.address)
    assert digests(workspace) == {}


@pytest.mark.parametrize("name", ["039.png", "002_mask.png", "volume.raw"])
def test_other_content_is_refused_and_not_remembered(cluster, scans, local, workspace, tmp_path, name):
    other = shutil.copytree(scans, tmp_path / "other")
    (other / name).write_bytes((other / name).read_bytes()[::-1])
    with mounted(cluster, other), pytest.raises(BusdataError, match="worker sees other content"):
        busdata.ingest(scans, manifests=workspace, scheduler=cluster.address)
    assert digests(workspace) == {}
    busdata.ingest(scans, manifests=workspace)
    assert digests(workspace).items() < local.items()


def test_a_file_that_only_a_worker_fails_on_is_not_called_unreadable(cluster, scans, workspace):
    code = """
from busdata.media import formats, pixels
def fail(picture):
    raise pixels.Unreadable("no codec")
patch.setattr(formats, "read_frame", fail)
"""
    with altered(cluster, code), pytest.raises(BusdataError, match=r"\(no codec\), though this machine can"):
        busdata.ingest(scans, manifests=workspace, scheduler=cluster.address)


def test_another_version_is_refused_at_the_start_and_later(cluster, scans, workspace):
    older = partial(altered, cluster, "patch.setattr('busdata.__version__', '0.0.1')")
    with older(), pytest.raises(BusdataError, match=r"worker has busdata 0\.0\.1"):
        busdata.audit(scans, manifests=workspace, scheduler=cluster.address)
    assert not workspace.exists()
    with on_cluster(cluster.address), older(), pytest.raises(BusdataError, match=r"worker has busdata 0\.0\.1"):
        list(spread(lambda _: operator.neg, [1], "Negating", batch=1))


def test_workers_without_busdata_are_named(cluster, scans, workspace):
    code = "patch.setitem(sys.modules, 'busdata.parallel.cluster', None)"
    with altered(cluster, code), pytest.raises(BusdataError, match="workers are running with busdata"):
        busdata.audit(scans, manifests=workspace, scheduler=cluster.address)


@pytest.mark.parametrize("listening", [False, True])
def test_a_silent_scheduler_is_named(scans, workspace, impatient, listening):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        with pytest.raises(BusdataError, match="No Dask scheduler answers"):
            busdata.ingest(scans, manifests=workspace, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert not workspace.exists()


def test_the_missing_extra_is_named(cluster, scans, workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = CliRunner().invoke(app, ["ingest", str(scans), "-m", str(workspace), "--scheduler", cluster.address])
    assert result.exit_code == 2
    assert "busdata[cluster]" in result.stderr


def test_a_local_audit_imports_no_dask(data, workspace):
    code = "import sys, busdata; busdata.audit(sys.argv[1], manifests=sys.argv[2]); print('dask' in sys.modules)"
    arguments = [save_all(data, strangers(2)), workspace]
    assert subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).strip() == "False"


# These two use the cluster up, so they come last.


def test_a_killed_worker_changes_nothing(cluster, scans, local, workspace, tmp_path):
    code = """
import os, signal
from busdata.ingestion import dask
def run_job(tree, job, known, run=dask.run_job):
    if job.name == "020.png" and not killed.exists():
        killed.touch()
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return run(tree, job, known)
patch.setattr(dask, "run_job", run_job)
"""
    with altered(cluster, code, killed=tmp_path / "killed"):
        busdata.audit(scans, manifests=workspace, scheduler=cluster.address)
    assert len(cluster.client.nthreads()) == 1
    assert digests(workspace) == local


def test_losing_the_workers_and_then_the_scheduler_is_no_hang(cluster, scans, workspace, impatient):
    negate = partial(spread, lambda _: operator.neg, range(20), "Negating", batch=1)
    with on_cluster(cluster.address):
        results = negate()
        assert next(results) == 0
        for worker in cluster.workers:
            worker.kill()
            worker.wait()
        with pytest.raises(BusdataError, match="no workers"):
            list(results)
        with pytest.raises(BusdataError, match="no workers"):
            busdata.ingest(scans, manifests=workspace, scheduler=cluster.address)
        cluster.client.close()
        cluster.scheduler.kill()
        with pytest.raises(BusdataError, match=r"The cluster at .* failed"):
            list(negate())
