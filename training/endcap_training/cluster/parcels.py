"""How work travels. The scheduler holds it as plain bytes, and so can give it to another worker if one is lost."""

import pickle
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from endcap_training.cluster.builds import Build, own_build, require_same


class Parcel:
    """A value that is unpickled only where it is used, and there only once."""

    def __init__(self, value: Any) -> None:
        # As an array, which Dask sends without copying it.
        self._bytes = np.frombuffer(cloudpickle.dumps(value), np.uint8)

    def __getstate__(self) -> dict[str, Any]:
        return {"_bytes": self._bytes}

    def __sizeof__(self) -> int:
        return self._bytes.nbytes

    def open(self) -> Any:
        return pickle.loads(self._bytes.data)

    @cached_property
    def kept(self) -> Any:
        return self.open()


def hold(work: Parcel) -> Parcel:
    """As a task, this makes one result that all the jobs of a worker share."""
    return work


def run_job(build: Build, work: Parcel, job: Parcel) -> Parcel:
    require_same(build, own_build(), "a Dask worker that joined later")
    function = work.kept
    # As `one_blas_thread`, but never lifted: the limit is the whole process's, and other threads have jobs too.
    threadpool_limits(1, "blas")
    return Parcel(function(job.open()))
