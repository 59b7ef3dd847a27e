"""Tries settings side by side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from endcap_training.workers import map_jobs

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Settings = TypeVar("Settings", bound="DataclassInstance")


def tune(
    start: Settings, choices: Mapping[str, Sequence[Any]], loss: Callable[[Settings], float], margin: float
) -> Settings:
    """Change one field at a time. A change has to cut the loss by the share `margin`, so that noise makes none."""
    best, losses = start, dict[Settings, float]()
    for name, values in choices.items():
        trials = [replace(best, **{name: value}) for value in values]
        untried = [trial for trial in dict.fromkeys([best, *trials]) if trial not in losses]
        losses |= zip(untried, map_jobs(loss, untried, threads=True), strict=True)
        winner = min(trials, key=losses.__getitem__)
        if losses[winner] < losses[best] * (1 - margin):
            best = winner
    return best
