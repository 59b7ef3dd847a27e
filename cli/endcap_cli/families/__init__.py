"""Each model family's commands. `NAME.py` here defines `COMMANDS`, and imports nothing heavy until one is run."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from endcap_services.families import FAMILIES

if TYPE_CHECKING:
    from endcap.client import Client
    from endcap_training.trainer import Trainer


class FamilyCommands(NamedTuple):
    #: `endcap train NAME`.
    train: click.Command
    #: Its `endcap predict` tasks.
    predict: Sequence[click.Command]
    #: Writes the family's synthetic files into a folder, and returns a trainer for them.
    demo_trainer: "Callable[[Path], Trainer[Any, Any]]"
    #: Calls the model that was trained on them, and prints the answers.
    demo_calls: "Callable[[Client], None]"


def family_commands() -> list[FamilyCommands]:
    return [import_module(f"{__name__}.{family}").COMMANDS for family in FAMILIES]
