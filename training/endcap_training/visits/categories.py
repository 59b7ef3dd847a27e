"""Learns a review's category from its text and its author's history."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.ragged import Ragged, Texts
from endcap_services.predictors.text import Tfidf, words_of
from endcap_services.predictors.visits.categories import CategoryModel
from endcap_training.visits.log import Log, latest_first
from endcap_training.visits.reading import keys_of

MAX_LABELS = 100
MIN_TEXTS = 20
#: The classifier learns from the latest texts, and from the start of each.
_MAX_TEXTS, _MAX_CHARACTERS = 100_000, 2_000
#: Texts shorter than this many words, such as names, are also read by pieces of words.
_SHORT_TEXT = 15
_MIX_REVIEWS = 5_000
#: The weights of text, author and shares to start from: without a text, and with one.
_USUAL_MIX = np.array([[0.0, 1.0, 1.0], [3.0, 0.5, 0.0]])


def labelled(log: Log) -> tuple[Log, list[str]]:
    """The reviews in the commonest categories, with `labels` as positions among those categories' names."""
    cells = log.frame.select(name="labels").with_row_index("row").explode("name").drop_nulls()
    cells = cells.with_columns(key=keys_of(cells["name"]))
    common = (
        cells.group_by("key")
        .agg(pl.len(), pl.col("name").mode().min())
        .sort("len", "key", descending=[True, False])
        .head(MAX_LABELS)
        .with_row_index("label")
    )
    labels = cells.join(common, "key").group_by("row").agg(labels=pl.col("label").unique().sort())
    frame = log.frame.drop("labels").with_row_index("row").join(labels, "row", maintain_order="left").drop("row")
    return replace(log, frame=frame), common["name"].to_list()


def fit_category_model(log: Log, names: list[str], seed: int) -> Artifact:
    """Of a `labelled` log."""
    seen, held_out = log.fold(0)
    mix = _fit_mix(CategoryModel(_fit_evidence(seen, names, seed) | {"label_mix": _USUAL_MIX}), held_out)
    return Artifact(_fit_evidence(log, names, seed) | {"label_mix": mix})


def _targets(labels: pl.Series, count: int) -> NDArray[np.bool_]:
    """(reviews, categories)."""
    targets = np.zeros((len(labels), count), bool)
    targets[np.arange(len(labels)).repeat(labels.list.len().to_numpy()), labels.explode().to_numpy()] = True
    return targets


def _fit_evidence(log: Log, names: list[str], seed: int) -> dict[str, NDArray[Any]]:
    written = log.frame.drop_nulls("text").tail(_MAX_TEXTS)
    texts, targets = written["text"].str.head(_MAX_CHARACTERS).to_list(), _targets(written["labels"], len(names))
    short = np.median([len(words_of(text)) for text in texts[-1_000:] or [""]]) < _SHORT_TEXT
    arrays = Tfidf.pack("review", texts, range(3, 5) if short else range(0), min_texts=2)
    vectors = Tfidf(arrays, "review").transform(texts).astype(np.float64)

    # One against the rest, so that a review may be in several categories. A margin of -1 is a plain no.
    weights, intercepts = np.zeros((vectors.shape[1], len(names)), np.float32), np.where(targets.any(0), 1.0, -1.0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for label in np.flatnonzero(targets.any(0) & ~targets.all(0) & (vectors.nnz > 0)):
            svm = LinearSVC(C=1 if short else 0.3, dual=True, tol=0.1, max_iter=50, random_state=seed)
            svm.fit(vectors, targets[:, label])
            weights[:, label], intercepts[label] = svm.coef_[0], svm.intercept_[0]

    cells = log.frame.select("user", "labels").explode("labels")
    labels = cells["labels"].to_numpy().astype(np.int16)
    counts = np.bincount(labels, minlength=len(names)) + 1
    return arrays | {
        "label_weights": weights,
        "label_intercepts": intercepts,
        "label_shares": counts / counts.sum(),
        **Texts.pack("labels", names),
        **Ragged.pack("author_labels", *latest_first(cells["user"].to_numpy(), labels, log.shape[0])),
    }


def _fit_mix(model: CategoryModel, held_out: Log) -> Floats:
    """(2, 3) weights of the evidence with the least cross-entropy: for reviews without a text, and with one."""
    reviews = held_out.frame.tail(_MIX_REVIEWS)
    evidence, has_text, _ = model.evidence(reviews["text"].fill_null("").to_list(), reviews["user"].to_numpy())
    targets = _targets(reviews["labels"], len(model.names))
    shares = targets / targets.sum(1, keepdims=True)

    def loss(mix: Floats, evidence: Floats, shares: Floats, usual: Floats) -> tuple[float, Floats]:
        logs, pull = log_softmax(evidence @ mix, axis=1), mix - usual
        return pull @ pull / 2 - (shares * logs).sum(), pull + np.einsum("rc,rce->e", np.exp(logs) - shares, evidence)

    cases = (evidence * [0, 1, 1], shares, _USUAL_MIX[0]), (evidence[has_text], shares[has_text], _USUAL_MIX[1])
    return np.array([minimize(loss, case[2], case, jac=True).x for case in cases])
