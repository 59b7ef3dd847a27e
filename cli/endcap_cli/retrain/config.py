"""Reads the file that describes a shop's training jobs."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import click

from endcap_cli.families import family_commands
from endcap_services.errors import InvalidArgumentError

#: `retrain` sets these itself.
_RESERVED = ("home", "promote", "if-changed")


class Config(NamedTuple):
    #: The arguments of `endcap train NAME`, by name.
    jobs: dict[str, list[str]]
    #: Those of `endcap models prune`, or None not to prune.
    prune: list[str] | None
    webhook: str
    #: Jobs that were only guessed at, and so may fail.
    optional: Collection[str] = ()


def read_config(path: Path) -> Config:
    """Every job is checked now, so that a mistake in the last one does not wait for the first to train."""
    from endcap_cli.models.storing import prune

    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InvalidArgumentError(str(path), f"is not TOML: {error}") from None
    webhook, pruning = settings.pop("webhook", ""), settings.pop("prune", None)
    if not isinstance(webhook, str) or (webhook and not webhook.startswith(("http://", "https://"))):
        raise InvalidArgumentError(f"{path}, webhook", "must be an http or https URL")
    commands = {family.train.name: family.train for family in family_commands()}
    if not settings or settings.keys() - commands.keys():
        sections = ", ".join(f"[{name}]" for name in commands)
        raise InvalidArgumentError(str(path), f"must have one or more of {sections}, and else only [prune] and webhook")
    jobs = {name: _arguments(f"{path}, [{name}]", commands[name], options) for name, options in settings.items()}
    return Config(jobs, None if pruning is None else _arguments(f"{path}, [prune]", prune, pruning), webhook)


def _arguments(where: str, command: click.Command, options: Any) -> list[str]:
    """`clip = 20` is `--clip 20`. A list repeats its option, and a table gives `KEY=VALUE` for each entry."""
    if not isinstance(options, dict):
        raise InvalidArgumentError(where, "must be a table of options")
    known = {flag[2:]: option for option in command.params for flag in option.opts if flag.startswith("--")}
    arguments = []
    for key, value in options.items():
        name = key.replace("_", "-")
        if name not in known or name in _RESERVED:
            raise InvalidArgumentError(
                where, f"{key} is not one of {', '.join(n for n in known if n not in _RESERVED)}"
            )
        if isinstance(value, bool):
            arguments += [f"--{name}"] * value
        elif isinstance(value, list) and known[name].nargs > 1:
            arguments += [f"--{name}", *map(str, value)]
        elif isinstance(value, dict):
            arguments += [f"--{name}={role}={header}" for role, header in value.items()]
        else:
            arguments += [f"--{name}={one}" for one in (value if isinstance(value, list) else [value])]
    try:
        command.make_context(command.name, list(arguments))
    except click.UsageError as error:
        raise InvalidArgumentError(where, error.format_message()) from None
    return arguments
