"""`endcap predict visits`."""

from collections.abc import Iterator

import polars as pl

from endcap_services.api.visits import Api
from endcap_training.batch import Task, chunks
from endcap_training.data.table import Table
from endcap_training.visits.trainer import BUSINESS, USER


def _visits(api: Api, questions: Table) -> Iterator[pl.DataFrame]:
    for part in chunks(questions):
        probabilities, sources = api.predictor.predict(part["user"].to_list(), part["business"].to_list())
        yield part.select(
            user_id="given_user",
            business_id="given_business",
            probability=probabilities,
            prediction=(probabilities > 0.5).astype("int8"),
            source=sources,
        )


VISITS = Task("visits", (USER, BUSINESS), _visits)
