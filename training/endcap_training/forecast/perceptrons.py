"""Fits a few small neural networks. They are about as accurate as the trees and err differently, so a blend gains."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPRegressor

from endcap_services.predictors.forecast.perceptrons import LAYERS, SCALING, Perceptrons, encode, squash
from endcap_training.forecast.lessons import Lessons

NETWORKS = 4
HIDDEN = (64, 32)
EPOCHS = 3
#: Rows that are encoded and learned from at a time.
STEP_ROWS = 8192
MIN_STEPS = 16


def scaling_of(lessons: Lessons) -> NDArray[Any]:
    sample = lessons.matrix[:: len(lessons.matrix) // 50_000 + 1]
    missing, squashed = np.isnan(sample), squash(sample)
    scaling = np.zeros(len(lessons.names), SCALING)
    scaling["usual"] = np.sort(sample, axis=0)[len(sample) // 2]
    scaling["mean"], deviation = squashed.mean(axis=0, dtype=np.float64), squashed.std(axis=0, dtype=np.float64)
    is_code = np.array([name.endswith("_id") for name in lessons.names])
    scaling["deviation"] = np.where((deviation > 1e-4) & ~is_code, deviation, 0)
    scaling["low"] = np.maximum(squashed.min(axis=0), scaling["mean"] - 8 * deviation)
    scaling["high"] = np.minimum(squashed.max(axis=0), scaling["mean"] + 8 * deviation)
    # One flag for each set of features that go missing together.
    scaling["flagged"][np.unique(np.packbits(missing, axis=0), axis=1, return_index=True)[1]] = True
    scaling["flagged"] &= missing.any(axis=0) & ~missing.all(axis=0)
    return scaling


def fit_perceptrons(lessons: Lessons, seed: int) -> Perceptrons:
    scaling, rng = scaling_of(lessons), np.random.default_rng(seed)
    networks = [_fit_one(lessons, scaling, rng) for _ in range(NETWORKS)]
    stacked = [np.array(parts, np.float32) for parts in zip(*networks, strict=True)]
    arrays = {"scaling": scaling}
    for layer in range(LAYERS):
        arrays[f"weights_{layer}"], arrays[f"biases_{layer}"] = stacked[layer], stacked[LAYERS + layer][:, None]
    return Perceptrons(arrays)


def _fit_one(lessons: Lessons, scaling: NDArray[Any], rng: np.random.Generator) -> list[NDArray[Any]]:
    """Each layer's weights and then each one's biases, averaged over the second half of training."""
    network = MLPRegressor(
        hidden_layer_sizes=HIDDEN,
        alpha=0.05,
        batch_size=512,
        learning_rate_init=0.003,
        shuffle=False,
        random_state=int(rng.integers(2**31)),
    )
    steps, kept = max(MIN_STEPS, EPOCHS * len(lessons.target) // STEP_ROWS), []
    for step in range(steps):
        rows = rng.integers(len(lessons.target), size=STEP_ROWS)
        target, weight = lessons.target[rows].astype(np.float32), lessons.weight[rows].astype(np.float32)
        network.partial_fit(encode(lessons.matrix[rows], scaling), target, sample_weight=weight)
        if step >= steps // 2:
            kept.append([part.copy() for part in (*network.coefs_, *network.intercepts_)])
    return [np.mean(parts, axis=0) for parts in zip(*kept, strict=True)]
