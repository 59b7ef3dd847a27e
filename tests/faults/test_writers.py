import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from endcap_services.errors import EndcapError
from endcap_services.registry.archive import export_version
from endcap_services.registry.backup import back_up
from endcap_services.registry.registry import Registry
from endcap_training.data.synthetic.products import products
from tests.faults import writers
from tests.faults.writers import processes
from tests.support.processes import eventually
from tests.support.registries import register_copy

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, trained):
    """A price list, an archive, and a home with four other versions."""
    folder = tmp_path_factory.mktemp("inputs")
    products().select("item_id", "name", "price").write_csv(folder / "list.csv")
    source = Registry(trained("prices"))
    with (folder / "prices.zip").open("wb") as file:
        export_version(source, source.get("prices"), file)
    for number in range(4):
        register_copy(folder / "home", "prices", source.home, held_out=f"copy {number}")
    return folder


def copy_of_home(inputs, target):
    back_up(Registry(inputs / "home"), target)
    return target


@pytest.mark.parametrize("action", ["train", "import", "promote", "prune"])
def test_kill_at_25_random_moments(action, inputs, tmp_path):
    def start(seed, die_at_step=0):
        home, steps = copy_of_home(inputs, tmp_path / str(seed)), processes.RawValue("i")
        child = writers.start(writers.act_amid_feedback, action, home, inputs, 3, die_at_step, steps)
        while not steps.value and child.is_alive():
            time.sleep(0.001)
        return home, child, steps

    _, child, steps = start("whole")
    began = time.monotonic()
    child.join()
    seconds, rng, killed = time.monotonic() - began, random.Random(action), 0
    assert child.exitcode == 0

    # Most of the time goes on computing, so most trials count steps instead, which puts them where the writes are.
    # A child may finish before its time is up, and then the trial does not count.
    for seed in range(40):
        home, child, _ = start(seed, rng.randint(1, steps.value) if seed % 4 else 0)
        child.join(None if seed % 4 else rng.uniform(0, seconds))
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.join()
        killed += child.exitcode == -signal.SIGKILL
        writers.assert_sound(home)
        writers.act("promote", home, inputs, seed)
        shutil.rmtree(home)
        if killed == 25:
            break
    assert killed == 25


def test_eight_racing_writers(inputs, tmp_path):
    home, barrier = copy_of_home(inputs, tmp_path / "home"), processes.Barrier(8)
    children = [writers.start(writers.race, home, inputs, seed, barrier) for seed in range(8)]
    eventually(lambda: not any(child.is_alive() for child in children), 600)
    assert [child.exitcode for child in children] == [0] * 8
    writers.assert_sound(home)
    actions = {entry.action for entry in Registry(home).history("prices")[0].values()}
    assert {"promote", "rollback", "set alias", "prune"} <= actions


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("kilobytes_free", [0, 40, 200, 600, 1200])
def test_a_full_disk(inputs, small_disk, tmp_path, kilobytes_free):
    home, failures = copy_of_home(inputs, small_disk / "home"), 0
    database, acknowledged = Registry(home).database, tmp_path / "acknowledged"
    writers.record(database, "before", acknowledged)
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 1024 * kilobytes_free))
    for number, action in enumerate(["train", "import", "promote", "alias", "prune"]):
        try:
            writers.act(action, home, inputs, number)
            writers.record(database, action, acknowledged)
        except (EndcapError, OSError):  # What the command line turns into one message.
            failures += 1
    (small_disk / "filler").unlink()
    shutil.copy(acknowledged, home)
    assert failures
    writers.assert_sound(home)
    writers.act("train", home, inputs)
