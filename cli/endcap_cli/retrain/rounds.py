"""Runs each job once, and announces those that do not end well."""

import json
import os
import subprocess
import sys
from pathlib import Path

import click

from endcap_cli.exits import HELD, REFUSED
from endcap_cli.retrain.config import Config
from endcap_cli.terminal import plain

WEBHOOK_SECONDS = 10


def run_round(config: Config, folder: Path, home: Path) -> int:
    """Returns the exit status. A hold is somebody's decision, so it is announced but is no failure."""
    commands = {
        name: ["train", name, *arguments, "--if-changed", "--promote"] for name, arguments in config.jobs.items()
    }
    if config.prune is not None:
        commands["prune"] = ["models", "prune", *config.prune]
    statuses = set()
    for job, arguments in commands.items():
        click.echo(f"== {job}", err=True)
        status, message = _run(arguments, folder, home)
        if status and job in config.optional:
            click.echo(f"So there will be no {job} model of these files.", err=True)
            continue
        if status:
            announce(config.webhook, job, {REFUSED: "refused", HELD: "held"}.get(status, "failed"), message)
        statuses.add(status)
    return 1 if statuses - {0, HELD, REFUSED} else REFUSED if REFUSED in statuses else 0


def _run(arguments: list[str], folder: Path, home: Path) -> tuple[int, str]:
    """In a process of its own, so that a job which runs out of memory is reported like any other failure."""
    command = [sys.executable, "-P", "-m", "endcap_cli", *arguments]
    environment = {"ENDCAP_ACTOR": "endcap retrain", **os.environ, "ENDCAP_HOME": str(home)}
    last_line = ""
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as job:
        for last_line in job.stderr or ():
            click.echo(last_line, nl=False, err=True)
    if job.returncode < 0:
        last_line = f"it was killed by signal {-job.returncode}, as happens when memory runs out"
    return job.returncode, last_line.strip().removeprefix("Error: ")


def announce(webhook: str, job: str, event: str, message: str) -> None:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    if not webhook:
        return
    # Chat services show `text`, and would take a file's words in it for mentions or links.
    body = {"event": event, "job": job, "message": message, "text": f"Endcap's {job} job: {event}. See its log."}
    try:
        request = Request(webhook, json.dumps(body).encode(), {"Content-Type": "application/json"})
        urlopen(request, timeout=WEBHOOK_SECONDS).close()
    except (OSError, HTTPException, ValueError) as error:
        # Not the error's own words: they may hold the URL, which is often a secret.
        click.echo(f"The webhook failed: {plain(getattr(error, 'reason', type(error).__name__))}", err=True)
