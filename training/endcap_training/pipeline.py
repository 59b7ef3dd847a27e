"""Read → evaluate → refit → package → register, for every model family."""

from dataclasses import fields
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

from endcap_services.api.base import api_type
from endcap_services.predictors.manifest import Manifest
from endcap_services.registry.records import Version
from endcap_services.registry.registry import Registry
from endcap_training.data.reader import Reader
from endcap_training.trainer import Trainer

LIBRARIES = ("endcap", "bentoml", "gensim", "implicit", "lightgbm", "numpy", "polars", "scikit-learn", "scipy")


def train(trainer: Trainer[Any, Any], home: Path, reader: Reader | None = None) -> Version:
    """Train a model and register it under `home`. Bad input raises DataError, and registers nothing."""
    reader = reader or Reader()
    trainer.progress("Reading")
    data = trainer.read(reader)
    reader.check_column_choices()
    split = trainer.split(data)
    registry = Registry(home)  # Before the slow steps, so that a home that cannot be written costs no wait.

    trainer.progress(f"Fitting without {split.description}")
    predictor = api_type(trainer.family).predictor_type(trainer.fit(split.past))
    trainer.progress("Scoring")
    scores, held_out = trainer.evaluate(predictor, split), split.description
    del predictor, split

    trainer.progress("Fitting on everything")
    artifact = trainer.fit(data)
    start, end = trainer.period(data) or ("", "")

    def write_model(folder: Path) -> Manifest:
        return Manifest(
            family=trainer.family,
            checksums=artifact.save(folder),
            model=artifact.meta,
            parameters=_options_of(trainer),
            libraries={name: installed_version(name) for name in LIBRARIES},
            data_fingerprint=reader.fingerprint(),
            data_start_date=str(start),
            data_end_date=str(end),
            inputs=[table.account() for table in reader.tables],
            held_out=held_out,
            scores=scores,
        )

    trainer.progress("Building the Bento")
    return registry.register(write_model)


def _options_of(trainer: Trainer[Any, Any]) -> dict[str, Any]:
    options = {field.name: getattr(trainer, field.name) for field in fields(trainer) if field.init}
    del options["progress"]
    return {name: value.name if isinstance(value, Path) else value for name, value in options.items()}
