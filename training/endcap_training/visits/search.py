"""Tries settings and fits folds side by side."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Job = TypeVar("Job")
Result = TypeVar("Result")
Settings = TypeVar("Settings", bound="DataclassInstance")

#: Each fold in flight holds a model of its own.
_MAX_THREADS = 4


def thread_pool() -> ThreadPoolExecutor:
    """Whole fits run side by side, each on one thread, which is what makes a seeded BPR repeat itself."""
    return ThreadPoolExecutor(min(pl.thread_pool_size(), _MAX_THREADS))


def in_parallel(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    with thread_pool() as pool:
        return list(pool.map(work, jobs))


def tune(
    start: Settings, choices: Mapping[str, Sequence[Any]], loss: Callable[[Settings], float], margin: float
) -> Settings:
    """Change one field at a time. A change has to cut the loss by the share `margin`, so that noise makes none."""
    best, losses = start, dict[Settings, float]()
    for name, values in choices.items():
        trials = [replace(best, **{name: value}) for value in values]
        untried = [trial for trial in dict.fromkeys([best, *trials]) if trial not in losses]
        losses |= zip(untried, in_parallel(loss, untried), strict=True)
        winner = min(trials, key=losses.__getitem__)
        if losses[winner] < losses[best] * (1 - margin):
            best = winner
    return best
