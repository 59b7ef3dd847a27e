"""`endcap retrain`."""

import sys
import time
from pathlib import Path

import click

from endcap_cli.options import home_option
from endcap_cli.retrain.config import Config, read_config
from endcap_cli.retrain.folders import jobs_in, no_exports
from endcap_cli.retrain.rounds import announce, run_round
from endcap_cli.terminal import plain
from endcap_services.errors import EndcapError


@click.command()
@click.argument("jobs", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--every", type=click.FloatRange(0.01), metavar="MINUTES", help="Keep running, with this pause between rounds."
)
@click.option("--webhook", envvar="ENDCAP_WEBHOOK", show_envvar=True, metavar="URL", help="Overrides the file's.")
@home_option
def retrain(jobs: Path, every: float | None, webhook: str | None, home: Path) -> None:
    """Retrain each model whose data has changed, and promote it if it passes the gates.

    JOBS is a TOML file, or a folder of exports, which each round looks through again.
    """
    from endcap_services.registry.locks import file_lock

    fixed = None if jobs.is_dir() else read_config(jobs)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with file_lock(home / "retrain.lock", wait=False) as taken:
        if not taken:
            click.echo("Another `endcap retrain` is at work on this home, so this one does nothing.")
            return
        while True:
            status = 1
            if config := fixed or _look_through(jobs, home, webhook or ""):
                folder = jobs.parent if fixed else jobs
                status = run_round(config._replace(webhook=webhook or config.webhook), folder, home.resolve())
            if not every:
                sys.exit(status)
            time.sleep(60 * every)


def _look_through(folder: Path, home: Path, webhook: str) -> Config | None:
    """A failure here is a round's like any other: the right files may be there by the next one."""
    from endcap_services.registry.registry import Registry

    try:
        if config := jobs_in(folder, Registry(home)):
            return config
        raise no_exports(folder)
    except (EndcapError, OSError) as error:
        click.echo(f"Error: {plain(error)}", err=True)
        announce(webhook, "retrain", "failed", str(error))
        return None
