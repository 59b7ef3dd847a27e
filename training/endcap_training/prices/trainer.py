"""Trains the prices model, and scores it on products that it has not seen."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from endcap_services.errors import DataError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.encoder import Encoder
from endcap_services.predictors.manifest import Score
from endcap_services.predictors.money import PLACES
from endcap_services.predictors.prices import PricePredictor
from endcap_services.predictors.ragged import Texts
from endcap_training.bundles.products import describe_products
from endcap_training.bundles.transactions import PRICED_ROLES, read_transactions
from endcap_training.data.ids import index_of
from endcap_training.data.reader import Reader
from endcap_training.data.table import days_spanned
from endcap_training.encoders import load_encoder
from endcap_training.prices.levels import split_prices
from endcap_training.prices.model import COVERAGE, fit_prices
from endcap_training.trainer import Split, Trainer
from endcap_training.workers import one_blas_thread

MIN_PRODUCTS = 40
HELD_OUT_SHARE = 0.1


@dataclass(kw_only=True)
class PriceTrainer(Trainer[pl.DataFrame, PricePredictor]):
    """Its data is the cleaned order lines."""

    family = "prices"
    recipe_options = ("encoder",)

    transactions: Path
    #: A transformer, as `load_encoder` takes it.
    encoder: str | None = None
    _encoder: Encoder | None = field(default=None, init=False)

    def read(self, reader: Reader) -> pl.DataFrame:
        self._encoder = load_encoder(self.encoder) if self.encoder else None
        return read_transactions(reader, self.transactions, roles=PRICED_ROLES).filter(pl.col("price") > 0)

    def period(self, data: pl.DataFrame) -> tuple[date, date] | None:
        return days_spanned(data["time"])

    def split(self, data: pl.DataFrame) -> Split[pl.DataFrame]:
        """The newest products, with all sales since the first of them held out. Failing that, products at random."""
        launches = data.group_by("item").agg(pl.min("time")).sort("time", "item")
        if len(launches) < MIN_PRODUCTS:
            raise DataError(f"too little history: {len(launches)} products have a price, and {MIN_PRODUCTS} must")
        count = max(int(HELD_OUT_SHARE * len(launches)), 10)
        start, cut, end = launches["time"][0], launches["time"][-count], data["time"].max()
        if start and cut - start > (end - start) / 2:
            past, new = data.filter(pl.col("time") < cut), launches.filter(pl.col("time") >= cut)
            if len(new) <= 2 * count:
                return Split(past, data.join(new, on="item", how="semi"), f"the {len(new):,} newest products")
        drawn = pl.col("item").is_in(launches["item"].sort().sample(count, seed=self.seed).implode())
        return Split(data.filter(~drawn), data.filter(drawn), f"{count:,} products drawn at random")

    @one_blas_thread()
    def fit(self, data: pl.DataFrame) -> Artifact:
        products, levels = split_prices(data)
        names = describe_products(data)["name"].to_list()
        artifact = fit_prices(names, products["log_price"].to_numpy(), self._encoder, self.seed)
        artifact.arrays.update(
            Texts.pack("names", names),
            item_ids=index_of(products["item"]).array,
            level_months=levels["month"].to_numpy(),
            levels=levels["level"].to_numpy(),
        )
        artifact.meta["decimals"] = _decimals(
            data.group_by("item").agg(pl.col("price").quantile(0.5, "lower"))["price"]
        )
        return artifact

    def evaluate(self, predictor: PricePredictor, split: Split[pl.DataFrame]) -> list[Score]:
        usual = split.held_out.group_by("item").agg(pl.median("price"), pl.median("time")).sort("item")
        names, truth = describe_products(split.held_out)["name"].to_list(), usual["price"].to_numpy()
        model = predictor.predict(names, usual["time"].dt.date().to_list()).prices
        # The naive answer is the same for every product: the shop's median, and the range of its prices.
        known = split.past.group_by("item").agg(pl.median("price"))["price"].to_numpy()
        naive = np.quantile(known, [[(1 - COVERAGE) / 2, 0.5, (1 + COVERAGE) / 2]])

        misses = [np.abs(np.log(prices[:, 1] / truth)) for prices in (model, naive)]
        errors, noise = [float(miss.mean()) for miss in misses], float(misses[0].std() / np.sqrt(len(truth)))
        inside = [float(((prices[:, 0] <= truth) & (truth <= prices[:, 2])).mean()) for prices in (model, naive)]
        widths = [float(np.median(prices[:, 2] / prices[:, 0])) for prices in (model, naive)]
        self.curves["within"] = {
            name: [
                [percent, round(float((miss <= np.log1p(percent / 100)).mean()), 4)] for percent in range(0, 201, 10)
            ]
            for name, miss in zip(("model", "baseline"), misses, strict=True)
        }
        return [
            Score(
                "log price error", errors[0], "median price", errors[1], higher_is_better=False, standard_error=noise
            ),
            Score("prices inside the range", inside[0], "the shop's range", inside[1]),
            Score("range, high over low", widths[0], "the shop's range", widths[1], higher_is_better=False),
        ]


def _decimals(prices: pl.Series) -> int:
    """None for a currency without cents, and otherwise two, or more if many of the prices need them."""
    places = (0, 2, 3)
    exact = (np.isclose(prices.round(count), prices, rtol=0, atol=1e-9).mean() >= 0.95 for count in places)
    return next((count for count, fits in zip(places, exact, strict=True) if fits), PLACES)
