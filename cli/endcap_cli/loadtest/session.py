"""Tests each method in turn, and reports on those that it got through."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import click

from endcap_cli.exits import REFUSED
from endcap_cli.loadtest.engine import Target
from endcap_cli.loadtest.measuring import MethodTest, check_experiment
from endcap_cli.loadtest.server import Server
from endcap_cli.loadtest.settings import Settings
from endcap_cli.loadtest.summary import Summary
from endcap_cli.loadtest.table import remarks, table
from endcap_cli.loadtest.workloads import Workload
from endcap_cli.reports import print_json
from endcap_cli.terminal import plain, print_table, progress
from endcap_services.files import replacing

INTERRUPTED = 128 + signal.SIGINT


def load_each(
    target: Target, workloads: Sequence[Workload], settings: Settings, as_json: bool, html: Path | None
) -> int:
    """Gives the exit status."""
    status, step = Server(target).status(), progress()
    for workload in workloads:
        check_experiment(status, workload, settings)
    summaries: list[Summary] = []
    try:
        with _first_interrupt() as stop:
            for workload in workloads:
                test = MethodTest(target, workload, settings, step, stop)
                if not stop.is_set():
                    summaries.append(test.run())
                if stop.is_set():
                    return INTERRUPTED
    finally:
        if summaries:
            _print(summaries, as_json)
            if html:
                _write_page(html, target, settings, summaries)
    return REFUSED if any(summary.missed for summary in summaries) else 0


@contextmanager
def _first_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, and a second acts as usual."""
    stop = threading.Event()

    def on_interrupt(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, usual)


def _print(summaries: Sequence[Summary], as_json: bool) -> None:
    if as_json:
        print_json([asdict(summary) for summary in summaries])
    else:
        print_table(*table(summaries))
    for summary in summaries:
        for remark in remarks(summary):
            click.echo(plain(f"{summary.method}: {remark}"), err=True)
    for summary in summaries:
        for miss in summary.missed:
            click.echo(f"Failed: {summary.method}: {miss}", err=True)


def _write_page(path: Path, target: Target, settings: Settings, summaries: Sequence[Summary]) -> None:
    from endcap_cli.loadtest.page import render

    with replacing(path) as file:
        file.write(render(target.address, settings, summaries).encode())
