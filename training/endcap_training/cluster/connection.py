"""A connection to a Dask cluster, on which no wait is endless."""

import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker, wait
from distributed.versions import VersionMismatchWarning

from endcap_services.errors import InvalidArgumentError, UnavailableError
from endcap_training.cluster.builds import own_build, require_same
from endcap_training.cluster.parcels import Parcel, hold, run_job
from endcap_training.trainer import Progress

Job = TypeVar("Job")
Result = TypeVar("Result")

#: How long a cluster may have no worker, do nothing or not answer. Counted in looks at it, one a second, so that time
#: for which this process was suspended does not count.
PATIENCE_SECONDS = 60


class WorkerLostError(UnavailableError):
    """Work that cannot move to another worker has lost one."""


class Cluster:
    def __init__(self, address: str, progress: Progress) -> None:
        self.address, self.progress = address, progress
        # Jobs carry their data on purpose, and `require_same` says more exactly which versions matter.
        warnings.filterwarnings("ignore", "Sending large graph")
        warnings.filterwarnings("ignore", category=VersionMismatchWarning)
        self._client = self.connect()
        try:
            self._check_builds()
        except BaseException:
            self.close()
            raise

    def connect(self, kind: type[Client] = Client) -> Client:
        try:
            return kind(self.address)
        except (ValueError, TypeError) as error:
            raise InvalidArgumentError("--dask", f"must be such as tcp://scheduler:8786 ({error})") from None
        except (OSError, RuntimeError) as error:
            raise UnavailableError(f"no Dask scheduler answers at {self.address}: {error}") from None

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=5)

    def workers(self) -> dict[str, dict[str, Any]]:
        """What the scheduler knows of each worker, by address. It waits for there to be one."""
        for look in range(PATIENCE_SECONDS):
            if workers := self._look():
                return workers
            if not look:
                self.progress("Waiting for a Dask worker")
            time.sleep(1)
        raise UnavailableError(f"the Dask cluster at {self.address} has had no worker for {PATIENCE_SECONDS} seconds")

    def threads(self) -> int:
        return sum(worker["nthreads"] for worker in self.workers().values())

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """The cluster holds one unfinished job a thread, and few results, however many jobs there are."""
        sent: deque[tuple[Future, str]] = deque()
        with self._explaining():
            shared = self._client.submit(hold, Parcel(work), pure=False)
        for job in map(Parcel, jobs):
            while not (worker := self._free_worker(sent)):
                if sent[0][0].done():
                    yield self._result(sent.popleft()[0])
                else:
                    # The oldest counts even if it has just ended, or this would wait for a second one.
                    running = [future for future, _ in sent if future is sent[0][0] or not future.done()]
                    self.watch(partial(wait, running, return_when="FIRST_COMPLETED"))
            # Left to itself, Dask would queue every job on the worker that holds `shared`.
            place = {"workers": [worker], "allow_other_workers": True}
            with self._explaining():
                sent.append((self._client.submit(run_job, own_build(), shared, job, pure=False, **place), worker))
        while sent:
            yield self._result(sent.popleft()[0])

    def watch(self, call: Callable[[], Result], needed: Collection[str] = ()) -> Result:
        """What a call that waits for the cluster returns, unless the cluster stalls or loses a `needed` worker."""
        outcome, idle = _in_background(call), 0
        while not futures.wait([outcome], 1).done:
            workers = self._look()
            if lost := set(needed) - workers.keys():
                raise WorkerLostError(f"the Dask worker {min(lost)} was lost")
            idle = 0 if any(map(_is_working, workers.values())) else idle + 1
            if idle >= PATIENCE_SECONDS:
                paused = any(worker["status"] == "paused" for worker in workers.values())
                cause = "a worker has run out of memory" if paused else "see its log" if workers else "it has no worker"
                raise UnavailableError(
                    f"the Dask cluster at {self.address} has done nothing for {idle} seconds: {cause}"
                )
        with self._explaining():
            return outcome.result()

    def restart(self, addresses: Collection[str]) -> None:
        """Restart those of these workers that are still there, and give the lost ones time to come back."""
        workers = {address: worker for address, worker in self._look().items() if address in addresses}
        if stuck := [address for address, worker in workers.items() if not worker["nanny"]]:
            raise UnavailableError(f"these Dask workers may be stuck and have no nanny; restart {', '.join(stuck)}")
        with self._explaining():
            # The scheduler may still list one that has just died, which its nanny is restarting already.
            alive = self._ask(self._client.run, own_build, workers=list(workers), on_error="ignore") if workers else {}
            self._client.restart_workers(list(alive), PATIENCE_SECONDS, raise_for_error=False)
        for _ in range(PATIENCE_SECONDS):
            if len(self._look()) >= len(addresses):
                return
            time.sleep(1)

    def _free_worker(self, sent: Collection[tuple[Future, str]]) -> str | None:
        """None if an earlier job has to end first, or its result to be taken."""
        workers, busy = self.workers(), Counter(worker for future, worker in sent if not future.done())
        usable = [address for address, worker in workers.items() if worker["status"] == "running"] or list(workers)
        address = min(usable, key=lambda address: busy[address] / workers[address]["nthreads"])
        room = 4 * sum(worker["nthreads"] for worker in workers.values())
        return address if busy[address] < workers[address]["nthreads"] and len(sent) < room else None

    def _result(self, future: Future) -> Any:
        return self.watch(future.result).open()

    def _look(self) -> dict[str, dict[str, Any]]:
        with self._explaining():
            if self._client.status != "running":
                raise ConnectionError("the connection to its scheduler has closed")
            workers: dict[str, dict[str, Any]] = self._ask(self._client.sync, self._client.scheduler.identity)[
                "workers"
            ]
        return workers

    def _ask(self, function: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        """Makes a call that a sound cluster answers at once."""
        outcome = _in_background(partial(function, *arguments, **options))
        if not any(futures.wait([outcome], 1).done for _ in range(PATIENCE_SECONDS)):
            raise TimeoutError(f"it has not answered for {PATIENCE_SECONDS} seconds")
        return outcome.result()

    def _check_builds(self) -> None:
        def builds(run: Callable[..., Any], who: str) -> Any:
            with self._explaining():
                try:
                    return self._ask(run, own_build)
                except OSError:
                    raise
                except Exception as error:  # Dask passes a failed import on as a bare Exception.
                    require_same(own_build(), error, who)

        workers, scheduler = self.workers(), f"the Dask scheduler at {self.address}"
        require_same(own_build(), builds(self._client.run_on_scheduler, scheduler), scheduler)
        for address, build in builds(self._client.run, "a Dask worker").items():
            require_same(own_build(), build, f"the Dask worker at {address}")
        self.progress(f"Using {len(workers)} Dask worker{'s' * (len(workers) > 1)} at {self.address}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise UnavailableError(
                "each Dask worker that tried one job died, as happens when memory runs out; give the workers more"
            ) from None
        except (OSError, futures.CancelledError) as error:
            raise UnavailableError(f"the Dask cluster at {self.address} failed: {error}") from None


def _is_working(worker: dict[str, Any]) -> bool:
    metrics = worker["metrics"]
    return bool(metrics.get("task_counts", {}).get("executing") or metrics.get("transfer", {}).get("incoming_count"))


def _in_background(call: Callable[[], Result]) -> futures.Future[Result]:
    """In a daemon thread, since an executor's would keep the process alive if the call never returned."""
    outcome = futures.Future[Result]()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
