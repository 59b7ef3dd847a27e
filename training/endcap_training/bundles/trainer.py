"""Trains bundles from pair confidence and Item2Vec."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from gensim.models import Word2Vec
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.errors import DataError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles import DEPTH, BundlePredictor
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.manifest import Score
from endcap_services.predictors.money import NO_PRICE, SCALE
from endcap_services.predictors.ragged import Ragged, Texts
from endcap_services.predictors.ranking import top_rows
from endcap_services.predictors.text import TextIndex
from endcap_training.data.ids import index_of, rows_of
from endcap_training.data.reader import Reader
from endcap_training.data.roles import CATEGORY, CUSTOMER, ITEM, NAME, PRICE, QUANTITY, TIME, Kind, Role
from endcap_training.trainer import Split, Trainer

ORDER = Role(
    "order",
    Kind.ID,
    "order_id invoice_no invoice_id invoice_number transaction_id transaction_no basket_id receipt_id order_no "
    "order_number bill_no invoice order transaction basket receipt",
)
ROLES = (ORDER, ITEM, *(role.optional() for role in (TIME, CUSTOMER, NAME, CATEGORY, QUANTITY, PRICE)))
MIN_BASKETS = 20
HALF_LIFE_DAYS = 60


@dataclass(kw_only=True)
class BundleTrainer(Trainer[pl.DataFrame, BundlePredictor]):
    family = "bundles"

    transactions: Path

    def read(self, reader: Reader) -> pl.DataFrame:
        table = reader.read(self.transactions, ROLES)
        table.drop(pl.col("quantity") <= 0, "returned or written off")
        table.drop(pl.col("price") <= 0, "free of charge")
        table.require_rows()
        return table.frame.drop("line").sort("time", pl.col("order").str.len_bytes(), pl.exclude("time"))

    def period(self, data: pl.DataFrame) -> tuple[date, date] | None:
        days = data["time"].drop_nulls().dt.date()
        return (days[0], days[-1]) if len(days) else None

    def split(self, data: pl.DataFrame) -> Split[pl.DataFrame]:
        orders = data.group_by("order", maintain_order=True).agg(pl.n_unique("item"))
        baskets = orders.filter(pl.col("item") > 1)["order"]
        if len(baskets) < MIN_BASKETS:
            raise DataError(
                f"too little history: {len(baskets)} orders have two or more products, and {MIN_BASKETS} must"
            )
        first = orders["order"].index_of(baskets[-len(baskets) // 10])
        latest = pl.col("order").is_in(orders["order"][first:].implode())
        return Split(data.filter(~latest), data.filter(latest), "the latest tenth of the orders")

    def fit(self, data: pl.DataFrame) -> Artifact:
        items, customers = index_of(data["item"]), index_of(data["customer"])
        lines = data.with_columns(rows_of(data["item"], items), rows_of(data["customer"], customers))
        baskets = lines.group_by("order", maintain_order=True).agg(pl.col("item").unique().sort(), pl.first("time"))
        sizes = baskets["item"].list.len().to_numpy()
        age = baskets.select((pl.max("time") - pl.col("time")).dt.total_days().fill_null(0)).to_series().to_numpy()
        held = sparse.csr_array((np.ones(sizes.sum()), baskets["item"].explode(), np.r_[0, sizes.cumsum()]))
        weighted = sparse.csr_array(held * (0.5 ** (age / HALF_LIFE_DAYS) / sizes)[:, None])
        together, popularity = (held.T @ weighted).tocsr(), weighted.sum(axis=0)
        vectors = self._item2vec(baskets["item"].to_list(), len(items))

        neighbours, weights = [], []
        for item in range(len(items)):
            confidence = together[[item]].toarray()[0] / (popularity[item] + 0.1 * np.median(popularity))
            scores = confidence + 0.1 * np.maximum(vectors @ vectors[item], 0) ** 2
            scores[item] = -np.inf
            neighbours.append(top_rows(scores, DEPTH))
            weights.append(scores[neighbours[-1]])

        known = lines.filter(pl.col("customer") != UNKNOWN)
        bought = sparse.csr_array(
            (np.ones(len(known)), (known["customer"], known["item"])), (len(customers), len(items))
        )
        names = lines.group_by("item").agg(pl.col("name").drop_nulls().mode().min()).sort("item")["name"].fill_null("")
        facts = lines.group_by("item").agg(pl.median("price"), pl.min("category")).sort("item")
        arrays = {
            "item_ids": items.array,
            "customer_ids": customers.array,
            "neighbours": np.array(neighbours, np.int32),
            "weights": np.array(weights, np.float32),
            "popularity": (popularity / popularity.sum()).astype(np.float32),
            "prices": (facts["price"] * SCALE).round().fill_null(NO_PRICE).cast(pl.Int64).to_numpy(),
            "costs": np.full(len(items), NO_PRICE),
            **Texts.pack("names", names),
            **Texts.pack("categories", facts["category"].fill_null("")),
            **Texts.pack("parents", [""] * len(items)),
            **TextIndex.pack("content", names.to_list()),
            **Ragged.pack("purchases", bought.indptr, bought.indices),
        }
        return Artifact(arrays, meta={"bundle_size": int(np.clip(np.median(sizes) - 1, 1, 5))})

    def evaluate(self, predictor: BundlePredictor, split: Split[pl.DataFrame]) -> list[Score]:
        best_sellers = predictor.complete_cart([]).rows[:6].tolist()
        model, naive = [], []
        for ids in split.held_out.group_by("order", maintain_order=True).agg(pl.col("item").unique())["item"]:
            basket = set(predictor.items.rows(ids.to_list()).tolist()) - {UNKNOWN}
            for item in basket if len(ids) > 1 else ():
                model.append(len(basket.intersection(predictor.bundle(item).rows[:5].tolist())) / 5)
                naive.append(len(basket.intersection([row for row in best_sellers if row != item][:5])) / 5)
        return [Score("precision@5", float(np.mean(model or 0)), "popularity", float(np.mean(naive or 0)))]

    def _item2vec(self, baskets: list[list[int]], items: int) -> NDArray[np.float32]:
        """(items, 64) unit vectors. Gensim repeats itself on one thread only."""
        rng = np.random.default_rng(self.seed)
        sentences = [[str(item) for item in rng.permutation(basket)] for basket in baskets]
        model = Word2Vec(sentences, vector_size=64, sg=1, min_count=1, ns_exponent=0.5, seed=self.seed, workers=1)
        vectors = (model.wv.vectors + model.syn1neg)[[model.wv.key_to_index[str(item)] for item in range(items)]]
        vectors -= vectors.mean(axis=0)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
