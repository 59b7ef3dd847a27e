import itertools
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

#: Each of a run's processes has ports of its own.
_FIRST_PORT = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 12)
_PORTS = itertools.islice(itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 1000)), os.getpid() % 1000, None)


def endcap(*arguments, home, check=True, **settings):
    """Run the command to its end."""
    done = subprocess.run(
        endcap_command(*arguments), env=environment(home, **settings), capture_output=True, text=True, timeout=600
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def endcap_command(*arguments):
    return [sys.executable, "-m", "endcap_cli", *map(str, arguments)]


def environment(home, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ENDCAP_")}
    return inherited | {"ENDCAP_HOME": str(home)} | settings


@contextmanager
def running(command, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            raise


def free_port():
    """From below the range that the system gives to outgoing connections, any of which could take it meanwhile."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_PORTS))) as listener:
            return listener.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"still not true after {seconds} s")
        time.sleep(0.05)
    return result
