import fcntl
import os
import shutil
import time
from pathlib import Path

# The suite runs one process a core, and its models are too small to gain from more threads.
for library in ("OMP", "OPENBLAS"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
# A developer's own shared registry is not the tests' to write to.
for name in ("ENDCAP_DATABASE_URL", "ENDCAP_ARTIFACT_URL"):
    os.environ.pop(name, None)

# Far from UTC, so that a stored time which is taken for a local one shows.
os.environ["TZ"] = "FAR-13"
time.tzset()

# gRPC would otherwise act in each child between fork and exec, and can crash it there.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from endcap_cli.families import family_commands  # noqa: E402
from endcap_services.families import FAMILIES  # noqa: E402
from endcap_services.serving import redis_link, redis_urls  # noqa: E402
from endcap_training.pipeline import train  # noqa: E402
from tests.support.registries import register_copy, three_versions  # noqa: E402
from tests.support.servers import redis_server, serving  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`once(name, build)` gives a folder that `build` has filled, one time for all of the run's processes."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder_for(name, build):
        folder = root / name
        with (root / f"{name}.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_size:
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                lock.write("built")
        return folder

    return folder_for


@pytest.fixture(scope="session")
def trained(once):
    """`trained(name)` gives a home whose only model is that family's demo model. Leave it as it is."""

    def home_of(name):
        commands = family_commands()[FAMILIES.index(name)]
        return once(f"trained-{name}", lambda home: train(commands.demo_trainer(home), home))

    return home_of


@pytest.fixture(scope="session")
def shop_home(once, trained):
    """A home with every demo model. Leave it as it is."""
    return once("shop", lambda home: [register_copy(home, name, trained(name)) for name in FAMILIES])


@pytest.fixture(scope="session")
def shop(shop_home):
    """A server of every demo model."""
    with serving(shop_home) as served:
        yield served


@pytest.fixture
def home(once, trained, tmp_path):
    """A home of the test's own, with bundles versions 1 (production), 2 and 3."""
    return three_versions(once, trained, tmp_path / "home")


@pytest.fixture
def redis(monkeypatch):
    # A busy test machine must not look like a silent or slow Redis.
    monkeypatch.setattr(redis_urls, "TIMEOUT_SECONDS", 1.0)
    monkeypatch.setattr(redis_link, "SLOW_SECONDS", 0.5)
    with redis_server() as server:
        yield server


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets. Tests that need it are skipped without it."""
    return Path(os.environ.get("ENDCAP_TEST_DATA") or pytest.skip("ENDCAP_TEST_DATA is not set"))
