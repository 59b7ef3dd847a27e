"""Turns the features of a shortlist into one score a candidate."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles.tables import Floats

if TYPE_CHECKING:
    from lightgbm import Booster


class Blend(NamedTuple):
    """A weighted sum of the features, plus one hidden layer through which the weights depend on the case."""

    scale: NDArray[np.float32]  # (features,)
    linear: NDArray[np.float32]  # (features,)
    hidden: NDArray[np.float32]  # (features, units)
    bias: NDArray[np.float32]  # (units,)
    output: NDArray[np.float32]  # (units,)

    def __call__(self, features: Floats) -> Floats:
        inputs = squash(features, self.scale)
        return np.asarray(inputs @ self.linear + np.maximum(inputs @ self.hidden + self.bias, 0) @ self.output)


class Scorer(NamedTuple):
    """A blend, a LightGBM ranker, or the mean of both. Each gives logits of a softmax over the shortlist."""

    blend: Blend | None = None
    ranker: "Booster | None" = None

    @classmethod
    def load(cls, artifact: Artifact) -> "Scorer | None":
        blend = ranker = None
        if "blend_scale" in artifact.arrays:
            blend = Blend(*(artifact.arrays[f"blend_{field}"] for field in Blend._fields))
        if "ranker" in artifact.texts:
            from lightgbm import Booster  # Slow to import, and most shops' carts do without it.

            ranker = Booster(model_str=artifact.texts["ranker"])
        return cls(blend, ranker) if blend or ranker else None

    def pack(self) -> Artifact:
        arrays: dict[str, NDArray[Any]] = self.blend._asdict() if self.blend else {}
        texts = {"ranker": self.ranker.model_to_string()} if self.ranker else {}
        return Artifact({f"blend_{field}": array for field, array in arrays.items()}, texts)

    def __call__(self, features: Floats) -> Floats:
        """(..., candidates, features) → (..., candidates)."""
        rows = features.reshape(-1, features.shape[-1]).astype(np.float32, copy=False)
        logits = [self.blend(rows)] if self.blend else []
        if self.ranker:
            threads = 1 if features.ndim == 2 else 0  # One cart is a call being served, and many are training.
            logits.append(np.asarray(self.ranker.predict(rows, raw_score=True, num_threads=threads)))
        return np.asarray(sum(logits) / len(logits)).reshape(features.shape[:-1])


def squash(features: Floats, scale: Floats) -> Floats:
    """Linear near zero and logarithmic far from it, so that a value beyond any seen in training does little harm."""
    scaled = features * scale
    # This is arcsinh, in steps that NumPy vectorizes on any processor.
    return np.asarray(np.copysign(np.log(np.abs(scaled) + np.sqrt(scaled * scaled + 1)), scaled))


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
