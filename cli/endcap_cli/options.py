"""Options that several commands share."""

import codecs
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from endcap_services.registry import QUALITY_GATES
from endcap_services.startup import import_lightgbm_alone

Command = Callable[..., None]

#: A file, a folder or a pattern. The reader explains a missing one, in the same words for every command.
FILE = click.Path(path_type=Path, readable=False)

home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    default="~/.endcap",
    envvar="ENDCAP_HOME",
    show_envvar=True,
    callback=lambda _context, _option, home: home.expanduser(),
    help="The folder that holds the registry.",
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

encoder_option = click.option(
    "--encoder",
    metavar="MODEL",
    help="Also try a transformer on the descriptions, such as Xenova/all-MiniLM-L6-v2, and keep it if it helps. "
    "A Hugging Face model or a folder, in ONNX form. Needs the `encoder` extra.",
)


def setting(name: str, *field: str, **details: Any) -> Callable[[Command], Command]:
    """An option that can also be set as ENDCAP_NAME. `field` is the parameter's name, where that differs."""
    variable = "ENDCAP_" + name.removeprefix("--").upper().replace("-", "_")
    return click.option(name, *field, envvar=variable, show_envvar=True, **details)


def stack(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several decorators as one, in the order in which they would be written."""
    return lambda command: functools.reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def reader_options(command: Command) -> Command:
    """Adds the options that say how to read files, and passes the command one `reader` in their place."""

    @click.option("--column", multiple=True, metavar="ROLE=NAME", callback=_columns, help="Name a role's column.")
    @click.option("--encoding", default="utf-8", callback=_encoding, help="The encoding of text files.")
    @click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read dates such as 01/02/2024.")
    @click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, for numbers such as 1,234.")
    @click.option(
        "--overlap",
        type=click.Choice(["once", "add"]),
        help="Whether rows that several files share count once, or add up.  [default: by the files]",
    )
    @functools.wraps(command)
    def with_reader(
        column: dict[str, str], encoding: str, date_order: str, decimal: str, overlap: str, **others: Any
    ) -> None:
        from endcap_training.data.reader import Reader

        command(reader=Reader(column, encoding, date_order, decimal, overlap), **others)

    # A command's parameters are collected last first, and this one has to follow any argument of its own.
    extra = click.Argument(["extra"], nargs=-1, metavar="", expose_value=False, callback=_no_extra)
    with_reader.__click_params__.insert(0, extra)  # type: ignore[attr-defined]
    return with_reader


def registry_option(command: Command) -> Command:
    """Adds --home, and passes the command its `registry`."""

    @home_option
    @functools.wraps(command)
    def with_registry(home: Path, **others: Any) -> None:
        from endcap_services.registry.registry import Registry

        command(registry=Registry(home), **others)

    return with_registry


def releases_options(command: Command) -> Command:
    """Adds --home and --reason, and passes the command `releases`, which records the user and the reason."""

    @click.option("--reason", default="", show_default=False, help="Why, for the history.")
    @registry_option
    @functools.wraps(command)
    def with_releases(registry: Any, reason: str, **others: Any) -> None:
        from endcap_services.registry.records import Change
        from endcap_services.registry.releases import Releases

        import_lightgbm_alone()
        command(releases=Releases(registry, Change(reason=reason)), **others)

    return with_releases


def gate_options(command: Command) -> Command:
    """Adds --waive and --force, and passes the command one `overrides` in their place."""

    @click.option("--waive", multiple=True, type=click.Choice(QUALITY_GATES), help="A gate that may fail.")
    @click.option("--force", is_flag=True, help="Every quality gate may fail. The version must still load.")
    @functools.wraps(command)
    def with_overrides(waive: tuple[str, ...], force: bool, **others: Any) -> None:
        from endcap_services.registry.gates import Overrides

        command(overrides=Overrides(waive, force), **others)

    return with_overrides


def _columns(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    parts = [value.partition("=") for value in values]
    if not all(role and name for role, _, name in parts):
        raise click.BadParameter("write it as ROLE=NAME, such as item=ProductCode")
    return {role.strip().lower(): name for role, _, name in parts}


def _no_extra(_context: click.Context, _argument: click.Parameter, values: tuple[str, ...]) -> None:
    if values:
        raise click.UsageError(
            f"Got the extra argument {values[0]!r}. For several files, give their folder, "
            "or a pattern in quotes, such as 'exports/*.csv'."
        )


def _encoding(_context: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding") from None
