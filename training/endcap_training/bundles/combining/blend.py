"""Fits a `Blend` by Adam, to the cross-entropy of a softmax over each shortlist."""

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats, softmax
from endcap_services.predictors.bundles.scorer import Blend, squash
from endcap_training.bundles.combining.examples import Examples

_BATCH = 64
_EPOCHS = 15
_MIN_STEPS, _MAX_STEPS = 100, 2000
_RATE = 0.01
_DECAY = 0.1
#: Inputs wait as 16-bit integers in steps of this size, which NumPy widens far faster than 16-bit floats.
_STEP = np.float32(1 / 512)


def fit_blend(examples: Examples, units: int, seed: int) -> Blend:
    """With no hidden `units` it is a conditional logit."""
    rng = np.random.default_rng(seed)
    sample = examples.take(rng.permutation(len(examples.labels))[:2000])
    rows = sample.features[sample.present].astype(np.float32)
    size = np.abs(rows).mean(axis=0)
    scale = np.divide(2, size, out=np.zeros_like(size), where=size > 1e-6)
    squashed = squash(rows, scale)
    mean, spread = squashed.mean(axis=0), squashed.std(axis=0)
    # A feature that never varied here must count for nothing when it does.
    gain = np.divide(1, np.maximum(spread, 0.1), out=np.zeros_like(spread), where=spread > 1e-3)

    inputs = np.empty(examples.features.shape, np.int16)
    for start in range(0, len(inputs), 1000):
        part = slice(start, start + 1000)
        standard = (squash(examples.features[part].astype(np.float32), scale) - mean) * (gain / _STEP)
        inputs[part] = standard.round().clip(-32_000, 32_000)
    linear, hidden, bias, output = _descend(inputs, examples, units, rng)
    hidden = hidden * gain[:, None]
    return Blend(scale, linear * gain, hidden, bias - mean @ hidden, output)


def _descend(stored: NDArray[np.int16], examples: Examples, units: int, rng: np.random.Generator) -> list[Floats]:
    questions, _, width = examples.features.shape
    # The first feature is the shortlist's own order, so a shop with few orders starts from a sound ranking.
    starts = (
        np.eye(width)[0],
        rng.normal(0, 0.5 / width**0.5, (width, units)),
        np.zeros(units),
        rng.normal(0, 0.05, units),
    )
    weights = linear, hidden, bias, output = [start.astype(np.float32) for start in starts]
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    labels = examples.labels / (examples.labels.sum() / questions * _BATCH)
    steps = int(np.clip(_EPOCHS * questions // _BATCH, _MIN_STEPS, _MAX_STEPS if units else _MAX_STEPS // 3))
    order = np.concatenate([rng.permutation(questions) for _ in range(1 + steps * _BATCH // questions)])
    for step, batch in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH), 1):
        inputs = stored[batch].reshape(-1, width) * _STEP
        active = np.maximum(inputs @ hidden + bias, 0)
        logits = (inputs @ linear + active @ output).reshape(_BATCH, -1)
        shares = softmax(np.where(examples.present[batch], logits, -np.inf))
        error = (shares * labels[batch].sum(axis=1, keepdims=True) - labels[batch]).ravel()
        inner = (active > 0) * error[:, None]
        slopes = (error @ inputs, inputs.T @ inner * output, inner.sum(axis=0) * output, error @ active)
        rate = _RATE * min(1, 2 * (1 - step / steps) + 0.01)
        for weight, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            weight -= rate * (mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6) + _DECAY * weight)
    return list(weights)
