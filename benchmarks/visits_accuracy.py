"""The figures in docs/visits.md: ENDCAP_TEST_DATA=FOLDER python benchmarks/visits_accuracy.py [CASE ...]

Cases: visits, bpr, places, ratings, listed, categories. Each trains as `endcap train visits` does, scores rows that
training never read, and times the handlers.
"""

import gzip
import os
import random
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from endcap_services.api.methods import methods_of
from endcap_services.api.visits import Api
from endcap_services.predictors.visits.predictor import VisitPredictor
from endcap_services.registry import stay_embedded
from endcap_services.registry.registry import Registry
from endcap_training.pipeline import train
from endcap_training.visits.ranker import TOP, ndcg
from endcap_training.visits.trainer import VisitTrainer


def data(name: str) -> Path:
    return Path(os.environ["ENDCAP_TEST_DATA"], name)


def read(name: str) -> pl.DataFrame:
    return pl.read_csv(data(name), infer_schema=False)


def trained(folder: Path, reviews: pl.DataFrame, **options: Any) -> VisitPredictor:
    reviews.write_csv(folder / "reviews.csv")
    wall, cpu = time.monotonic(), time.process_time()
    version = train(VisitTrainer(reviews=folder / "reviews.csv", **options), folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"  trained in {time.monotonic() - wall:.0f} s ({time.process_time() - cpu:.0f} s of CPU); {peak:.1f} GB")
    api = Registry(folder).load(version)
    assert isinstance(api, Api)
    for method in filter(api.can_answer, methods_of(api.service)):
        rng = random.Random(0)
        requests, cpu = [api.sample_request(method.name, rng) for _ in range(1_000)], time.process_time()
        for request in requests:
            api.answer(method, request)
        print(f"  {method.name}: {(time.process_time() - cpu) / len(requests) * 1e6:.0f} µs of CPU")
    return api.predictor


def visits(folder: Path, method: str = "stack") -> None:
    predictor = trained(folder, read("google_local/train.csv.gz"), method=method)
    for kind, name in (("even", "test_pairs"), ("matched", "test_pairs_hard")):
        pairs = read(f"google_local/{name}.csv.gz")
        visited = (pairs["label"] == "1").to_numpy()
        chances = predictor.visits(pairs["userID"].to_list(), pairs["businessID"].to_list()).probabilities
        gap = np.abs(np.bincount((chances * 10).astype(int), chances - visited)).sum() / len(pairs)
        accuracy, auc = np.mean((chances > 0.5) == visited), roc_auc_score(visited, chances)
        print(f"  {kind}: accuracy {accuracy:.4f}, AUC {auc:.4f}, calibration error {gap:.4f}")


def bpr(folder: Path) -> None:
    visits(folder, "bpr")


def places(folder: Path) -> None:
    def lists(name: str) -> dict[str, list[str]]:
        with gzip.open(data(f"gowalla/{name}.txt.gz"), "rt") as lines:
            return {user: visited for user, *visited in map(str.split, lines) if visited}

    earlier = lists("train")
    predictor = trained(folder, pl.DataFrame({"user": list(earlier), "place": list(earlier.values())}).explode("place"))
    measures = []
    for user, wanted in lists("test").items():
        hits = np.isin(predictor.businesses.at(predictor.places(user, TOP).rows), wanted)
        measures.append((hits.sum() / len(wanted), ndcg(hits, len(wanted))))
    print("  recall@20 {:.4f}, NDCG@20 {:.4f}".format(*np.mean(measures, axis=0)))


def ratings(folder: Path, businesses: Path | None = None) -> None:
    reviews = read("yelp/train.csv.gz").join(read("yelp/businesses.csv.gz"), "businessID", "left")
    predictor, test = trained(folder, reviews, businesses=businesses), read("yelp/test.csv.gz")
    answers = predictor.ratings(test["userID"].to_list(), test["businessID"].to_list()).ratings
    print(f"  RMSE {np.sqrt(np.mean((answers - test['rating'].cast(float).to_numpy()) ** 2)):.4f}")


def listed(folder: Path) -> None:
    ratings(folder, data("yelp/businesses.csv.gz"))


def categories(folder: Path) -> None:
    """Product names stand in for reviews. Each has an author of its own, so only the text can tell."""
    items = read("1c/items.csv.gz").sample(fraction=1, shuffle=True, seed=0)
    items = items.select(user="item_id", business="item_id", text="item_name", category="item_category_id")
    test = items.head(len(items) // 5)
    predictor = trained(folder, items[len(test) :])
    chances = predictor.categories(test["text"].to_list(), [""] * len(test)).probabilities
    right = np.array(predictor.category_names(chances.argmax(1).tolist())) == test["category"].to_numpy()
    commonest = (test["category"] == items[len(test) :]["category"].mode()[0]).to_numpy()
    print(
        f"  accuracy {right.mean():.4f} (the commonest {commonest.mean():.4f}), confidence {chances.max(1).mean():.4f}"
    )


if __name__ == "__main__":
    stay_embedded()
    cases = {case.__name__: case for case in (visits, bpr, places, ratings, listed, categories)}
    for name in sys.argv[1:] or cases:
        print(name)
        with TemporaryDirectory() as scratch:
            cases[name](Path(scratch))
