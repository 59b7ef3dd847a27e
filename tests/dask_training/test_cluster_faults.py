import os
import signal
import socket
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from endcap_services.errors import DataError, InvalidArgumentError, PreconditionError, UnavailableError
from endcap_services.registry.registry import Registry
from endcap_training.pipeline import train
from endcap_training.workers import current_cluster, map_jobs, using_cluster
from tests.dask_training.clusters import local_cluster, wide_sales
from tests.forecast.shops import trainer_of

pytestmark = pytest.mark.slow


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("endcap_training.cluster.connection.PATIENCE_SECONDS", 2)


def worker_processes(cluster):
    return [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]


def test_the_test_cluster_listens_on_loopback_alone(shared_cluster, address):
    sockets = [
        one for process in (psutil.Process(), *worker_processes(shared_cluster)) for one in process.net_connections()
    ]
    assert {one.laddr.ip.removeprefix("::ffff:") for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}


def test_an_address_where_nothing_answers_is_named():
    import dask

    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UnavailableError, match=f"no Dask scheduler answers at {address}"), using_cluster(address):
            pass


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1", "http://127.0.0.1:1", "127.0.0.1:port"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(InvalidArgumentError, match="tcp://scheduler:8786"), using_cluster(address):
        pass


def test_a_worker_with_another_version_is_refused(address):
    from distributed import Client

    def pretend(version):
        from endcap_training.cluster.builds import own_build

        own_build.cache_clear()
        own_build().update(version)

    with Client(address) as client:
        try:
            with using_cluster(address):
                client.run(pretend, {"Endcap": "0.0.1"})
                with pytest.raises(PreconditionError, match=r"joined later runs Endcap 0\.0\.1"):
                    list(map_jobs(abs, [1]))
            with pytest.raises(PreconditionError, match=r"worker at .* runs Endcap 0\.0\.1"), using_cluster(address):
                pass
        finally:
            client.run(pretend, {})


def test_a_worker_without_endcap_is_refused(address):
    from distributed import Client

    name = "endcap_training.cluster.builds"
    with Client(address) as client:
        client.run(lambda: sys.modules.update({name: None}))
        try:
            with pytest.raises(PreconditionError, match="worker cannot run Endcap"), using_cluster(address):
                pass
        finally:
            client.run(lambda: sys.modules.pop(name))


def test_a_jobs_own_error_reaches_the_caller(address):
    def work(_):
        raise DataError("too little history")

    with using_cluster(address), pytest.raises(DataError, match="too little history"):
        list(map_jobs(work, [1]))


def test_the_job_of_a_lost_worker_runs_again(tmp_path, address):
    def work(job):
        if job == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return -job

    with using_cluster(address):
        assert list(map_jobs(work, range(6))) == [0, -1, -2, -3, -4, -5]
    assert (tmp_path / "died").exists()


def test_a_job_that_kills_every_worker_is_a_clear_failure(shared_cluster, address, monkeypatch):
    monkeypatch.setattr(shared_cluster.scheduler, "allowed_failures", 1)
    with using_cluster(address), pytest.raises(UnavailableError, match="memory runs out"):
        list(map_jobs(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1]))


@pytest.fixture
def own_cluster():
    with local_cluster() as cluster:
        yield cluster


def test_a_worker_lost_while_trees_grow_gives_the_same_whole_model(own_cluster):
    from endcap_training.boosting import repeatable
    from endcap_training.cluster.boosting import boost

    matrix, steps = np.random.default_rng(0).random((20_000, 20), np.float32), []
    arguments = repeatable(0) | {"n_estimators": 100, "extra_trees": True}, (matrix, matrix.sum(1), np.ones(20_000))
    victim, other = worker_processes(own_cluster)

    def ports(process):
        return {(one.laddr.port, one.raddr.port) for one in process.net_connections() if one.raddr}

    def kill_once_trees_grow():
        """LightGBM's link is the one between the two on ports that Dask does not listen on."""
        dasks = {int(worker.rpartition(":")[2]) for worker in own_cluster.scheduler.workers}
        while not any(dasks.isdisjoint(link) and link[::-1] in ports(other) for link in ports(victim)):
            time.sleep(0.01)
        time.sleep(0.2)
        victim.kill()

    with using_cluster(own_cluster.scheduler_address, steps.append):
        threading.Thread(target=kill_once_trees_grow, daemon=True).start()
        retried = boost(current_cluster(), *arguments)
        assert "attempt 1 of 3 failed" in steps[1]
        assert retried.count("Tree=") == 100
        assert boost(current_cluster(), *arguments) == retried


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_cluster_that_goes_away_fails_the_run_and_registers_nothing(tmp_path, lost):
    with local_cluster(1, processes=False, protocol="tcp") as cluster:

        def progress(step):
            if "Backtesting" in step:
                cluster.scale(0) if lost == "workers" else cluster.close()

        trainer = trainer_of(tmp_path, sales=wide_sales(5, 40, 8, 300), progress=progress)
        with using_cluster(cluster.scheduler_address), pytest.raises(UnavailableError, match="the Dask cluster at"):
            train(trainer, tmp_path)
    assert not Registry(tmp_path).versions("forecast")


@pytest.mark.usefixtures("impatient")
def test_a_worker_that_has_paused_for_memory_is_no_hang():
    with (
        local_cluster(1, processes=False, protocol="tcp", memory_limit="10MB") as cluster,
        using_cluster(cluster.scheduler_address),
    ):
        while cluster.scheduler.running:
            time.sleep(0.05)
        with pytest.raises(UnavailableError, match="run out of memory"):
            list(map_jobs(abs, [1]))
