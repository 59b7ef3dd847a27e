"""Runs independent jobs: in this process, or on the Dask cluster that `using_cluster` has named."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

import polars as pl
from threadpoolctl import threadpool_limits

from endcap_services.extras import require_extra
from endcap_training.trainer import Progress, silent

if TYPE_CHECKING:
    from endcap_training.cluster.connection import Cluster

Job = TypeVar("Job")
Result = TypeVar("Result")

#: Each job in flight holds a model of its own.
_MAX_THREADS = 4

_cluster: "ContextVar[Cluster | None]" = ContextVar("cluster", default=None)


@contextmanager
def using_cluster(address: str, progress: Progress = silent) -> Iterator[None]:
    """Within this, the calling thread's jobs run on the cluster whose scheduler is at `address`."""
    require_extra("dask", "--dask")
    from endcap_training.cluster.connection import Cluster

    with closing(Cluster(address, progress)) as cluster:
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)


def current_cluster() -> "Cluster | None":
    return _cluster.get()


def jobs_at_once() -> int:
    """How many jobs it takes to keep the cluster busy, or one without a cluster."""
    cluster = current_cluster()
    return cluster.threads() if cluster else 1


def map_jobs(work: Callable[[Job], Result], jobs: Iterable[Job], *, threads: bool = False) -> Iterator[Result]:
    """Each job's result, in order. A job may be run twice, so `work` must change nothing that its caller reads.

    On a cluster, `work` and all that it refers to go to each worker once, and a job goes to one worker. Without one,
    jobs run in turn or, with `threads`, side by side. Only threads draw `jobs` far ahead of the results.
    """
    if cluster := current_cluster():
        return cluster.map(work, jobs)
    if not threads:
        return map(work, jobs)
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MAX_THREADS)) as pool:
        return pool.map(work, jobs)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. Sums that BLAS divides among threads come out differently for each number of them."""
    with threadpool_limits(1, "blas"):
        yield
