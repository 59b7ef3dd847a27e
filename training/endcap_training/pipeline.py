"""Read → evaluate → refit → package → register, for every model family."""

import json
from collections.abc import Callable
from dataclasses import fields, replace
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

from endcap_services.api.base import api_type
from endcap_services.errors import EndcapError
from endcap_services.predictors.manifest import Manifest, Score
from endcap_services.registry.records import PRODUCTION, Version
from endcap_services.registry.registry import Registry
from endcap_training.data.reader import Reader
from endcap_training.trainer import Split, Trainer, silent

LIBRARIES = ("endcap", "bentoml", "gensim", "implicit", "lightgbm", "numpy", "polars", "scikit-learn", "scipy")


def train(
    trainer: Trainer[Any, Any],
    home: Path,
    reader: Reader | None = None,
    *,
    if_changed: bool = False,
    on_read: Callable[[list[dict[str, Any]]], None] | None = None,
) -> Version:
    """Train a model and register it under `home`. Bad input raises DataError, and registers nothing.

    With `if_changed`, a version that has the same rows and options is returned in place of a new one. `on_read` gets
    the account of each input before anything is fitted.
    """
    registry = Registry(home)
    registry.check_writable()
    registry.erasures.refresh()
    reader = reader or Reader()
    if registry.erasures.keys:
        reader.is_forgotten = registry.erasures.covers
    trainer.progress("Reading")
    data = trainer.read(reader)
    reader.check_column_choices()
    inputs = reader.accounts()
    if on_read:
        on_read(inputs)
    fingerprint, parameters, stored = reader.fingerprint(), _options_of(trainer), registry.versions(trainer.family)
    for version in reversed(stored) if if_changed else ():
        if (version.manifest.data_fingerprint, version.manifest.parameters) == (fingerprint, parameters):
            return version

    split = trainer.split(data)
    trainer.progress(f"Fitting without {split.description}")
    scores, held_out = _score(trainer, split), split.description
    del split
    recipe = {name: parameters[name] for name in trainer.recipe_options}
    rival = next((version.manifest for version in stored if PRODUCTION in version.aliases), None)
    rival_score = None
    if rival and rival.recipe != recipe and rival.data_fingerprint != fingerprint:
        rival_score = _score_rival(trainer, rival.recipe, reader)

    trainer.progress("Fitting on everything")
    artifact = trainer.fit(data)
    start, end = trainer.period(data) or ("", "")

    def write_model(folder: Path) -> Manifest:
        return Manifest(
            family=trainer.family,
            checksums=artifact.save(folder),
            model=artifact.meta | {"curves": trainer.curves},
            parameters=parameters,
            recipe=recipe,
            libraries={name: installed_version(name) for name in LIBRARIES},
            data_fingerprint=fingerprint,
            data_start_date=str(start),
            data_end_date=str(end),
            inputs=inputs,
            held_out=held_out,
            scores=scores,
            rival_recipe=rival.recipe if rival and rival_score else None,
            rival_score=rival_score,
        )

    trainer.progress("Building the Bento")
    return registry.register(write_model)


def _score(trainer: Trainer[Any, Any], split: Split[Any]) -> list[Score]:
    predictor = api_type(trainer.family).predictor_type(trainer.fit(split.past))
    trainer.progress("Scoring")
    return trainer.evaluate(predictor, split)


def _score_rival(trainer: Trainer[Any, Any], recipe: dict[str, Any], reader: Reader) -> Score | None:
    """Production's recipe on this run's split. Production itself may have been fitted on the held-out rows."""
    trainer.progress("Fitting production's recipe on the same split, for the gates")
    try:
        rival = replace(
            trainer, progress=silent, **{name: recipe[name] for name in trainer.recipe_options if name in recipe}
        )
        return _score(rival, rival.split(rival.read(replace(reader, tables=[]))))[0]
    except EndcapError as error:
        trainer.progress(f"Production's recipe does not run here: {error}")
        return None


def _options_of(trainer: Trainer[Any, Any]) -> dict[str, Any]:
    """As they read back from a manifest. A file goes by its name alone."""
    options = {field.name: getattr(trainer, field.name) for field in fields(trainer) if field.init}
    del options["progress"]
    stored: dict[str, Any] = json.loads(json.dumps(options, default=lambda path: path.name))
    return stored
