"""Examples → the one matrix, target and weight that a learner is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.forecast.features import Floats
from endcap_training.forecast.examples import Examples

#: With fewer rows than this, trees have nothing to add to the rules.
MIN_ROWS = 200


@dataclass(frozen=True)
class Lessons:
    """Rows in order of period."""

    names: list[str]
    matrix: NDArray[np.float32]
    #: (units - baseline) / scale. A correction in these terms carries over from small sellers to large ones.
    target: Floats
    weight: Floats

    def columns(self, names: Sequence[str]) -> list[int]:
        return [self.names.index(name) for name in names]


def lessons_of(
    examples: Sequence[Examples], half_life: float, seed: int, *, most: int, young_only: bool = False
) -> Lessons | None:
    """About `most` rows at most, or None if there are too few. A row counts half as much `half_life` periods on."""
    masks = [part.features.young if young_only else np.ones(len(part.units), bool) for part in examples]
    rows = sum(map(np.count_nonzero, masks))
    if rows < MIN_ROWS:
        return None
    rng, latest = np.random.default_rng(seed), max(part.period for part in examples)
    masks = [mask & (rng.random(len(mask)) < most / rows) for mask in masks]
    matrix = np.empty((sum(map(np.count_nonzero, masks)), len(examples[0].features.names)), np.float32)
    targets, weights, filled = [], [], 0
    for part, mask in zip(examples, masks, strict=True):
        features = part.features
        scale = features.scale[mask]
        matrix[filled : filled + len(scale)] = features.matrix[mask]
        filled += len(scale)
        targets.append((part.units - features.baseline)[mask] / scale)
        # The scale squared would be plain squared error, and leave a few huge sellers to decide every split.
        weights.append(part.weight[mask] * scale**1.5 * 0.5 ** ((latest - part.period) / half_life))
    weight = np.concatenate(weights)
    return Lessons(list(examples[0].features.names), matrix, np.concatenate(targets), weight / weight.mean())
