"""What a workspace holds, what is stale, and what is damaged. Neither function changes a table."""

from contextlib import ExitStack
from pathlib import Path

from busdata.arguments import StrPath
from busdata.parallel import on_cluster
from busdata.store.atomic import scratch, unwritable
from busdata.store.cache import open_cache
from busdata.store.folder import Store
from busdata.store.schemas import SAMPLES
from busdata.survey import Status, survey, with_runs
from busdata.workspace import Workspace, retry_on_damaged_cache


@retry_on_damaged_cache
def status(*, manifests: StrPath = "manifests") -> Status:
    """List the datasets, audit, splits, priors and runs. A file whose size and times are unchanged is not read.

    Args:
        manifests: The workspace.
    """
    store = Store(Path(manifests))
    if not store.names(SAMPLES):
        return with_runs(Status(store.root, (), ok=True), rehash=False)
    with Workspace.open(manifests) as workspace:
        found = survey(store, workspace.cache)
    return with_runs(found, rehash=False)


def verify(*, manifests: StrPath = "manifests", scheduler: str | None = None) -> Status:
    """As `status`, but every file is read and decoded again, and no cached result is trusted.

    Args:
        manifests: The workspace.
        scheduler: The address of a Dask cluster that does the heavy work.
    """
    store = Store(Path(manifests))
    store.require_datasets()
    with on_cluster(scheduler), store.locked(), ExitStack() as stack:
        try:
            folder = stack.enter_context(scratch(store.root))
        except OSError as error:
            raise unwritable(store.root, error) from error
        found = survey(store, stack.enter_context(open_cache(folder)))
    return with_runs(found, rehash=True)
