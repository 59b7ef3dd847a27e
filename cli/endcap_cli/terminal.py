"""Progress and tables. Whatever comes from a user's file is shown as text, never as markup or escapes."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence

import click

from endcap_services.text import plain as plain


def progress() -> Callable[[str], None]:
    """Prints each step to standard error, with the seconds since this call."""
    start = time.monotonic()
    return lambda step: click.echo(f"{time.monotonic() - start:6.1f} s  {plain(step)}", err=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(plain(header), overflow="fold") for header in headers), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    # A pipe has no width, and folding a row there would break grep.
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1000)
    with console.capture() as capture:
        console.print(table)
    for line in capture.get().splitlines():
        click.echo(line.rstrip())
