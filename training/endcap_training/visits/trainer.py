"""Trains implicit's BPR, and calibrates it on visits that it has not seen."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from endcap_services.errors import DataError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.manifest import Score
from endcap_services.predictors.visits import VisitPredictor
from endcap_training.data.ids import index_of, rows_of
from endcap_training.data.reader import Reader
from endcap_training.data.roles import TIME, Kind, Role
from endcap_training.trainer import Split, Trainer

USER = Role("user", Kind.ID, "user_id reviewer_id customer_id visitor_id user customer")
BUSINESS = Role("business", Kind.ID, "business_id place_id venue_id shop_id store_id business place venue")
MIN_VISITS = 50


@dataclass(kw_only=True)
class VisitTrainer(Trainer[pl.DataFrame, VisitPredictor]):
    family = "visits"

    reviews: Path
    _calibration: list[float] = field(default_factory=list, init=False)

    def read(self, reader: Reader) -> pl.DataFrame:
        table = reader.read(self.reviews, (USER, BUSINESS, TIME.optional()))
        visits = table.frame.group_by("user", "business").agg(pl.min("time")).sort("user", "business")
        return visits.sample(fraction=1, shuffle=True, seed=self.seed).sort("time", maintain_order=True)

    def period(self, data: pl.DataFrame) -> tuple[date, date] | None:
        days = data["time"].drop_nulls().dt.date()
        return (days[0], days[-1]) if len(days) else None

    def split(self, data: pl.DataFrame) -> Split[pl.DataFrame]:
        if len(data) < MIN_VISITS:
            raise DataError(f"too little history: {len(data)} distinct visits, and a model needs {MIN_VISITS}")
        return _split(data)

    def fit(self, data: pl.DataFrame) -> Artifact:
        if not self._calibration:
            inner = _split(data)
            pairs = self._pairs(inner)
            probabilities, sources = VisitPredictor(self._bpr(inner.past, [1, 0])).predict(
                *pairs[:, :2].to_dict(as_series=False).values()
            )
            known = sources == "model"
            odds = probabilities.clip(1e-6, 1 - 1e-6)
            curve = LogisticRegression().fit(np.log(odds / (1 - odds))[:, None], pairs["visited"], known + 1e-6)
            self._calibration = [float(curve.coef_[0, 0]), float(curve.intercept_[0])]
        return self._bpr(data, self._calibration)

    def evaluate(self, predictor: VisitPredictor, split: Split[pl.DataFrame]) -> list[Score]:
        pairs = self._pairs(split)
        probabilities = predictor.predict(pairs["user"].to_list(), pairs["business"].to_list()).probabilities
        popularity = pairs.join(split.past["business"].value_counts(), "business", "left", maintain_order="left")
        model, naive = (
            float(roc_auc_score(pairs["visited"], x)) for x in (probabilities, popularity["count"].fill_null(0))
        )
        return [Score("AUC", model, "popularity", naive)]

    def _pairs(self, split: Split[pl.DataFrame]) -> pl.DataFrame:
        """The held-out visits, and as many pairs drawn evenly."""
        rng, visits = np.random.default_rng(self.seed), split.held_out.select("user", "business")
        drawn = pl.DataFrame(
            [rng.choice(split.past[name].unique().sort(), len(visits)) for name in visits.columns], visits.schema
        )
        return pl.concat([visits.with_columns(visited=True), drawn.with_columns(visited=False)])

    def _bpr(self, data: pl.DataFrame, calibration: list[float]) -> Artifact:
        users, businesses = index_of(data["user"]), index_of(data["business"])
        cells = rows_of(data["user"], users).to_numpy(), rows_of(data["business"], businesses).to_numpy()
        # BPR repeats itself on one thread only.
        model = BayesianPersonalizedRanking(64, 0.1, 0.04, iterations=100, num_threads=1, random_state=self.seed)
        model.fit(sparse.csr_matrix((np.ones(len(data), np.float32), cells)), show_progress=False)
        arrays = {
            "user_ids": users.array,
            "business_ids": businesses.array,
            "user_factors": model.user_factors,
            "business_factors": model.item_factors,
        }
        return Artifact(arrays, meta={"calibration": calibration})


def _split(visits: pl.DataFrame) -> Split[pl.DataFrame]:
    cut = len(visits) * 9 // 10
    which = "the latest" if visits["time"].is_not_null().any() else "a random"
    return Split(visits[:cut], visits[cut:], f"{which} tenth of the visits")
