"""Turns the features of a shortlist into one score a candidate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Arrays, Floats
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.trees import Trees


class Blend(NamedTuple):
    """A weighted sum of the features, plus one hidden layer through which the weights depend on the case."""

    scale: NDArray[np.float32]  # (features,)
    linear: NDArray[np.float32]  # (features,)
    hidden: NDArray[np.float32]  # (features, units)
    bias: NDArray[np.float32]  # (units,)
    output: NDArray[np.float32]  # (units,)

    @classmethod
    def load(cls, arrays: Arrays, name: str) -> "Blend | None":
        return cls(*(arrays[f"{name}_{field}"] for field in cls._fields)) if f"{name}_scale" in arrays else None

    def __call__(self, features: Floats) -> Floats:
        inputs = squash(features, self.scale)
        return np.asarray(inputs @ self.linear + np.maximum(inputs @ self.hidden + self.bias, 0) @ self.output)


class Scorer(NamedTuple):
    """A blend, a LightGBM ranker, or the mean of both. Each gives logits of a softmax over the shortlist."""

    blend: Blend | None = None
    ranker: Trees | None = None
    #: A blend fitted on known customers' carts alone. For such a cart it has an equal say with the others.
    personal: Blend | None = None

    @classmethod
    def load(cls, artifact: Artifact) -> "Scorer | None":
        blend, personal = Blend.load(artifact.arrays, "blend"), Blend.load(artifact.arrays, "personal")
        ranker = Trees(artifact.texts["ranker"]) if "ranker" in artifact.texts else None
        return cls(blend, ranker, personal) if blend or ranker else None

    def pack(self) -> Artifact:
        blends = {"blend": self.blend, "personal": self.personal}
        arrays = {f"{name}_{key}": part for name, one in blends.items() if one for key, part in one._asdict().items()}
        texts = {"ranker": self.ranker.text} if self.ranker else {}
        return Artifact(arrays, texts)

    def __call__(self, features: Floats, *, personal: bool = False) -> Floats:
        """(..., candidates, features) → (..., candidates)."""
        rows = features.reshape(-1, features.shape[-1]).astype(np.float32, copy=False)
        logits = [self.blend(rows)] if self.blend else []
        if self.ranker:
            logits.append(self.ranker(rows))
        if personal and self.personal:
            logits.append(self.personal(rows))
        return np.asarray(sum(logits) / len(logits)).reshape(features.shape[:-1])


def squash(features: Floats, scale: Floats) -> Floats:
    """Linear near zero and logarithmic far from it, so that a value beyond any seen in training does little harm."""
    scaled = features * scale
    # This is arcsinh, in steps that NumPy vectorizes on any processor.
    return np.asarray(np.copysign(np.log(np.abs(scaled) + np.sqrt(scaled * scaled + 1)), scaled))
