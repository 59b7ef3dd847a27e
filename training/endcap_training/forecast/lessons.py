"""Examples → the one matrix, target and weight that a learner is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_training.forecast.examples import Examples, chances_of

#: With fewer rows than this, trees have nothing to add to the rules.
MIN_ROWS = 200
#: With fewer than this, trees are small and correct the baseline, and the perceptrons are left out.
FEW_ROWS = 20_000


@dataclass(frozen=True)
class Lessons:
    """Rows in order of period."""

    names: list[str]
    matrix: NDArray[np.float32]
    units: Floats
    importance: Floats
    #: (2, 2, rows) `Features.frame` for a correcting model and for a direct one.
    frames: Floats
    direct: bool = False

    @property
    def plentiful(self) -> bool:
        return len(self.units) >= FEW_ROWS

    @cached_property
    def target(self) -> Floats:
        start, scale = self.frames[int(self.direct)]
        return np.asarray((self.units - start) / scale)

    @cached_property
    def weight(self) -> Floats:
        # The scale squared would be plain squared error, and leave a few huge sellers to decide every split.
        weight = self.importance * self.frames[int(self.direct), 1].astype(np.float64) ** 1.5
        return np.asarray(weight / weight.mean())

    def for_trees(self) -> "Lessons":
        """General trees forecast directly where they have the rows for it."""
        return replace(self, direct=self.plentiful)

    def columns(self, names: Sequence[str]) -> list[int]:
        return [self.names.index(name) for name in names]


def lessons_of(
    examples: Sequence[Examples], half_life: float, seed: int, *, most: int, young_only: bool = False
) -> Lessons | None:
    """About `most` rows at most, or None if there are too few. A row counts half as much `half_life` periods on."""
    interest = [_interest(part) * (part.features.young if young_only else 1) for part in examples]
    if sum(map(np.count_nonzero, interest)) < MIN_ROWS:
        return None
    chances = np.split(
        chances_of(np.concatenate(interest), most), np.cumsum([len(part) for part in interest[:-1]], dtype=int)
    )
    rng, latest = np.random.default_rng(seed), max(part.period for part in examples)
    masks = [rng.random(len(chance)) < chance for chance in chances]
    matrix = np.empty((sum(map(np.count_nonzero, masks)), len(examples[0].features.names)), np.float32)
    columns, filled = [], 0
    for part, mask, chance in zip(examples, masks, chances, strict=True):
        rows = part.features.matrix[mask]
        matrix[filled : filled + len(rows)] = rows
        filled += len(rows)
        weight = part.weight[mask] / chance[mask] * 0.5 ** ((latest - part.period) / half_life)
        frames = [values[mask] for direct in (False, True) for values in part.features.frame(direct)]
        columns.append([part.units[mask], weight, *frames])
    units, weight, *frames = map(np.concatenate, zip(*columns, strict=True))
    return Lessons(list(examples[0].features.names), matrix, units, weight, np.reshape(frames, (2, 2, -1)))


def _interest(part: Examples) -> Floats:
    """How much each row weighs in the error. Thinning by this keeps the rare hits that an even thinning would lose."""
    baseline = part.features.baseline
    return np.asarray(part.weight * (part.features.typical / 20 + baseline / 2 + np.abs(part.units - baseline)))
