"""The table in docs/prices.md: ENDCAP_TEST_DATA=FOLDER python benchmarks/prices_accuracy.py [ENCODER]"""

import os
import sys
from pathlib import Path

import polars as pl

from endcap_services.predictors.prices import PricePredictor
from endcap_training.data.reader import Reader
from endcap_training.prices.trainer import PriceTrainer
from endcap_training.trainer import Split


def main(*encoders: str) -> None:
    path = Path(os.environ["ENDCAP_TEST_DATA"], "online_retail", "online_retail.csv.gz")
    for encoder in (None, *encoders):
        trainer = PriceTrainer(transactions=path, encoder=encoder)
        lines = trainer.read(Reader())
        drawn = pl.col("item").is_in(lines["item"].unique().sort().sample(fraction=0.2, seed=0).implode())
        for split in (Split(lines.filter(~drawn), lines.filter(drawn), "a random fifth"), trainer.split(lines)):
            artifact = trainer.fit(split.past)
            scores = trainer.evaluate(PricePredictor(artifact), split)
            print(f"{split.description}; encoder {encoder}; kept {'encoder' in artifact.arrays}")
            for score in scores:
                print(f"  {score.metric}: {score.value:.3f} ({score.baseline} {score.baseline_value:.3f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
