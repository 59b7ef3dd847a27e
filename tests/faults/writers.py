"""Things that write to a registry, for child processes to do and be killed at, and what must hold afterwards."""

import itertools
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import threading
from contextlib import closing, suppress

from sqlalchemy import Engine, event

from endcap.v1.feedback_pb2 import EVENT_TYPE_PURCHASE, Event
from endcap_services.errors import EndcapError
from endcap_services.impact.events import record_events
from endcap_services.predictors.manifest import Manifest
from endcap_services.registry.archive import import_version
from endcap_services.registry.pruning import prune
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases
from endcap_training.pipeline import train
from endcap_training.prices.trainer import PriceTrainer
from tests.support.registries import promote, rollback

_FILE_EVENTS = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "shutil.rmtree")

# Children start with the libraries imported, so that a random moment falls in the work and not in the imports.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__, "lightgbm"])


def act(action, home, inputs, seed=0, keep=0):
    """`inputs` has list.csv and prices.zip. The home has prices versions."""
    registry, rng = Registry(home), random.Random(seed)
    number = rng.choice([version.number for version in registry.versions("prices")])
    match action:
        case "train":
            train(PriceTrainer(transactions=inputs / "list.csv", seed=seed), home)
        case "import":
            with (inputs / "prices.zip").open("rb") as file:
                import_version(registry, file)
        case "promote":
            promote(home, number, "prices", force=True)
        case "rollback":
            rollback(home, "prices")
        case "alias":
            Releases(registry).set_alias("prices", "candidate", str(number))
        case "prune":
            prune(registry, keep=keep)


def in_environment(environment, work, *arguments):
    os.environ.clear()
    os.environ.update(environment)
    work(*arguments)


def start(work, *arguments):
    """Gives the child the test's environment. The fork server's is that of whichever test started it."""
    child = processes.Process(target=in_environment, args=(dict(os.environ), work, *arguments))
    child.start()
    return child


def record(database, event_id, acknowledged):
    """Appends the id to the file only once the event is acknowledged."""
    record_events(database, [Event(event_id=event_id, type=EVENT_TYPE_PURCHASE, customer_id="C1")])
    with acknowledged.open("a") as file:
        file.write(f"{event_id}\n")


def act_amid_feedback(action, home, inputs, seed, die_at_step, steps):
    """Leads a process group, which it kills before its `die_at_step`th SQL statement, commit or change to a folder."""
    os.setsid()
    database = Registry(home).database

    def feed():
        for number in itertools.count():
            record(database, f"{seed}-{number}", home / "acknowledged")
            threading.Event().wait(0.005)

    def step(*_):
        if threading.current_thread() is threading.main_thread():
            steps.value += 1
            if steps.value == die_at_step:
                os.killpg(0, signal.SIGKILL)

    record(database, f"{seed}-first", home / "acknowledged")
    threading.Thread(target=feed, daemon=True).start()
    for moment in ("before_cursor_execute", "commit"):
        event.listen(Engine, moment, step)
    sys.addaudithook(lambda name, _: name in _FILE_EVENTS and step())
    act(action, home, inputs, seed)


def race(home, inputs, seed, barrier):
    """A writer that loses a race gets a clear error, and goes on."""
    rng, database = random.Random(seed), Registry(home).database
    barrier.wait()
    for number, action in enumerate(["train", "import", *rng.choices(["promote", "rollback", "alias", "prune"], k=25)]):
        with suppress(*(() if action == "train" else (EndcapError,))):
            act(action, home, inputs, seed * 100 + number, keep=4)
        record(database, f"{seed}-{number}", home / "acknowledged")


def assert_sound(home):
    registry = Registry(home)
    versions = registry.versions()
    for version in versions:
        registry.load(version)
        assert (home / "bentoml" / "bentos").joinpath(*version.tag.split(":"), "bento.yaml").is_file()
    # Even what no version names is whole, so that stock BentoML can list the stores.
    for folder in (home / "bentoml" / "models").glob("*/v*"):
        assert {*Manifest.read(folder).checksums, "model.yaml"} <= {file.name for file in folder.iterdir()}
    assert all((folder / "bento.yaml").is_file() for folder in (home / "bentoml" / "bentos").glob("*/v*"))

    moves = [entry for entry in registry.history("prices")[0].values() if entry.alias == "production"]
    assert registry.get("prices").number == int(moves[0].version)
    with closing(sqlite3.connect(home / "registry.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
        stored = {event_id for (event_id,) in connection.execute("SELECT event_id FROM feedback")}
    acknowledged = (home / "acknowledged").read_text().split("\n")[:-1]
    assert acknowledged
    assert set(acknowledged) <= stored

    registry.sweep(wait=True)
    assert len(list((home / "bentoml").glob("*/*/v*"))) == 2 * len(versions)
    assert not (home / "bentoml" / "staging").exists()
