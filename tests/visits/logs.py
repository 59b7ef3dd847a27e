"""Trains visits models in-process, without building a Bento."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from endcap_services.api.base import Resources
from endcap_services.api.visits import Api
from endcap_training.data.reader import Reader
from endcap_training.visits.trainer import VisitTrainer


def read(reviews, businesses=None, **options):
    """The trainer, the log that it reads from these frames, and its reader."""
    with TemporaryDirectory() as folder:
        files = {}
        for name, frame in (("reviews", reviews), ("businesses", businesses)):
            if frame is not None:
                files[name] = Path(folder, f"{name}.csv")
                frame.write_csv(files[name])
        trainer, reader = VisitTrainer(**files, **options), Reader()
        return trainer, trainer.read(reader), reader


def fit(reviews, businesses=None, **options):
    trainer, log, _ = read(reviews, businesses, **options)
    return trainer.fit(log)


def api_of(artifact):
    return Api(artifact, "1", "", Resources())


def visits(pairs):
    return pl.DataFrame(list(pairs), ["user_id", "business_id"], orient="row")


def number(text):
    """Of a synthetic id."""
    return int(text[1:])
