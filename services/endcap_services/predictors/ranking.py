"""Ranked candidates: what a recommender returns, and what Redis holds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Ranking(NamedTuple):
    """Three arrays of one length, best first."""

    #: Rows of the model's IdIndex.
    rows: NDArray[np.int32]
    scores: NDArray[np.float32]
    #: Why each one is there, as a code that the model family defines.
    reasons: NDArray[np.uint8]

    def take(self, chosen: NDArray[Any] | slice) -> "Ranking":
        return Ranking(self.rows[chosen], self.scores[chosen], self.reasons[chosen])

    def to_bytes(self) -> bytes:
        return (
            self.rows.astype("<i4").tobytes() + self.scores.astype("<f4").tobytes() + bytes(self.reasons.astype("u1"))
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Ranking":
        size = len(data) // 9
        return cls(
            np.frombuffer(data, "<i4", size),
            np.frombuffer(data, "<f4", size, 4 * size),
            np.frombuffer(data, "u1", size, 8 * size),
        )


def top_rows(scores: NDArray[Any], count: int) -> NDArray[np.int32]:
    """The positions of the `count` highest scores, best first. Ties go to the lower position; -inf is left out."""
    cut = -np.inf
    if count < len(scores):
        # Array methods save the Python calls that NumPy's functions of the same names make.
        (ordered := scores.copy()).partition(-count)
        cut = ordered.item(-count)
    (rows,) = (scores >= cut if cut > -np.inf else scores > cut).nonzero()
    return rows[(-scores[rows]).argsort(kind="stable")[:count]].astype(np.int32)
