"""Array types and operations that the model families share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.ragged import Ragged

Arrays = Mapping[str, NDArray[Any]]
Rows = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]

#: Keeps a division finite where a vector or a sum is zero.
TINY = 1e-12


def spans(starts: Rows, lengths: Rows) -> Rows:
    """The ranges `start, …, start + length - 1`, end to end."""
    shifts = (starts - lengths.cumsum() + lengths).repeat(lengths)
    positions: Rows = shifts + np.arange(len(shifts))
    return positions


def positions_of(ragged: Ragged, rows: Rows) -> tuple[Rows, Rows]:
    """Where in `ragged.values` the rows' entries are, one row after another, and how many each row has."""
    starts = ragged.offsets[rows]
    lengths = ragged.offsets[rows + 1] - starts
    return spans(starts, lengths), lengths


def gather(ragged: Ragged, rows: Rows, most: int) -> tuple[Rows, Rows]:
    """The first `most` values of each row, end to end, and how many each row gave."""
    starts = ragged.offsets[rows]
    lengths = np.minimum(ragged.offsets[rows + 1] - starts, most)
    return ragged.values.take(spans(starts, lengths)), lengths


def row_dots(left: Floats, right: Floats) -> Floats:
    """(n, d), (n, d) → (n,)."""
    dots: Floats = np.vecdot(left, right)
    return dots


def logistic(logits: Floats) -> Floats:
    chances: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return chances


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
