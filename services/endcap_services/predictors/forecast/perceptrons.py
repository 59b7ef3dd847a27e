"""Runs the forecast's small neural networks with NumPy alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats

#: What training saw of each feature. Inputs with no `deviation` are not used.
SCALING = np.dtype([(name, "f4") for name in ("usual", "mean", "deviation", "low", "high")] + [("flagged", "?")])
LAYERS = 3
_CHUNK = 2048


def squash(values: Floats) -> Floats:
    """Like a logarithm for large values, and defined at zero and below. A missing value becomes zero."""
    return np.asarray(np.arcsinh(3 * np.where(np.isnan(values), 0, values)))


def encode(matrix: NDArray[np.float32], scaling: NDArray[Any]) -> NDArray[np.float32]:
    """Standardised features, kept within the range that training saw, and then flags for those that are missing."""
    used = np.flatnonzero(scaling["deviation"])
    seen = scaling[used]
    numbers = (squash(matrix[:, used]).clip(seen["low"], seen["high"]) - seen["mean"]) / seen["deviation"]
    return np.ascontiguousarray(np.hstack([numbers, np.isnan(matrix[:, scaling["flagged"]])]), np.float32)


class Perceptrons:
    """The mean of some networks of one shape."""

    direct = False

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """`arrays` has `scaling` and each layer's weights, (networks, in, out), and biases, (networks, 1, out)."""
        self.arrays = arrays

    def predict(self, matrix: NDArray[np.float32]) -> Floats:
        return np.concatenate(
            [self._forward(matrix[start : start + _CHUNK]) for start in range(0, len(matrix), _CHUNK)]
        )

    def contributions(self, matrix: NDArray[np.float32]) -> Floats:
        """(rows, features + 1) What each feature adds, and then the prediction for a usual row.

        Features change from their usual values to the row's own one by one, first to last and also last to first.
        """
        usual, parts = self.arrays["scaling"]["usual"], []
        changed = np.tri(len(usual) + 1, len(usual), -1, bool)
        for row in matrix:
            forwards, backwards = (self.predict(np.where(mask, row, usual)) for mask in (changed, ~changed))
            parts.append(np.append((np.diff(forwards) - np.diff(backwards)) / 2, forwards[0]))
        return np.array(parts)

    def _forward(self, matrix: NDArray[np.float32]) -> Floats:
        # One product for each row and network. A product of whole matrices would round a row by the size of its batch.
        values = encode(matrix, self.arrays["scaling"])[:, None, None, :]
        for layer in range(LAYERS):
            values = values @ self.arrays[f"weights_{layer}"] + self.arrays[f"biases_{layer}"]
            values = np.maximum(values, 0) if layer < LAYERS - 1 else values
        return np.asarray(values[:, :, 0, 0].mean(axis=1, dtype=np.float64))
