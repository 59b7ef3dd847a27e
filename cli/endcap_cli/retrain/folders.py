"""The training jobs for a folder of exports: those in its `jobs.toml`, or else those that the files' names imply."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from endcap_cli.families import family_commands
from endcap_cli.options import FILE
from endcap_cli.retrain.config import Config, read_config
from endcap_cli.terminal import plain
from endcap_services.errors import DataError

if TYPE_CHECKING:
    from endcap_services.registry.registry import Registry

JOBS_FILE = "jobs.toml"
_SYNONYMS = {"orders": "transactions"}


def jobs_in(folder: Path, registry: "Registry") -> Config | None:
    """None if the folder is empty. A file goes to each `endcap train` option whose name is a word in its own."""
    if (folder / JOBS_FILE).exists():
        return read_config(folder / JOBS_FILE)
    # Hidden files, and the lock files that spreadsheets leave beside an open one.
    names = sorted(path.name for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    if not names:
        return None
    jobs, used, guessed = {}, set[str](), set[str]()
    for family, options in _file_options().items():
        required = {option: _file_for(option, names, folder) for option, needed in options.items() if needed}
        if all(required.values()):
            # Orders always make bundles, but they make prices only if they have descriptions and prices.
            if used.issuperset(required.values()):
                guessed.add(family)
            files = {option: name for option in options if (name := _file_for(option, names, folder))}
            jobs[family] = [f"--{option}={name}" for option, name in files.items()]
            used.update(files.values())
    if not jobs:
        raise no_exports(folder)
    if unused := [name for name in names if name not in used]:
        click.echo(f"Not used, going by their names: {plain(', '.join(unused))}", err=True)
    return Config(jobs, prune=[], webhook="", optional=guessed - real_models(registry))


def real_models(registry: "Registry") -> set[str]:
    """The models that have a version other than the demo's."""
    from endcap_services.registry.records import SYNTHETIC

    return {version.name for version in registry.versions() if version.created_by != SYNTHETIC}


def no_exports(folder: Path) -> DataError:
    words = {option for options in _file_options().values() for option, needed in options.items() if needed}
    return DataError(
        f"{folder} has no {JOBS_FILE}, and no file whose name says what it holds, as orders.csv does; "
        f"put one of these words in each name: {', '.join(sorted(words | _SYNONYMS.keys()))}"
    )


def _file_options() -> dict[str, dict[str, bool]]:
    """For each family, its options that take a file, and whether each is required."""
    return {
        str(family.train.name): {str(o.name): o.required for o in family.train.params if o.type is FILE}
        for family in family_commands()
    }


def _file_for(option: str, names: list[str], folder: Path) -> str:
    found = [name for name in names if option in _options_named_by(name)]
    if len(found) > 1:
        raise DataError(f"{' and '.join(found)} in {folder} could each be the {option}; say which in {JOBS_FILE}")
    if found and len(meanings := _options_named_by(found[0])) > 1:
        raise DataError(f"{folder / found[0]} could be the {' or the '.join(sorted(meanings))}; rename it")
    return found[0] if found else ""


def _options_named_by(name: str) -> set[str]:
    words = {_SYNONYMS.get(word, word) for word in re.findall("[a-z]+", name.lower())}
    return {option for options in _file_options().values() for option in options if option in words}
