"""What a model family gives the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.manifest import Score
from endcap_training.data.reader import Reader

Data = TypeVar("Data")
Predictor = TypeVar("Predictor")

#: Takes one short line about the step that is starting.
Progress = Callable[[str], None]


class Split(NamedTuple, Generic[Data]):
    past: Data
    held_out: Data
    #: Completes "Scored on …", as in "October 2015".
    description: str


def silent(_: str) -> None:
    """Progress that shows nothing."""


@dataclass(kw_only=True)
class Trainer(ABC, Generic[Data, Predictor]):
    """One training run of one family. A subclass's dataclass fields are its options, and go into the manifest.

    The pipeline calls `read`, `split`, `fit` on the past, `evaluate`, and `fit` on everything. The second fit may reuse
    what the first one learned. The first must learn nothing from the held-out data. Too little data is a DataError.
    """

    family: ClassVar[str]
    #: The options that choose how to fit, and change neither the data nor how it is scored.
    recipe_options: ClassVar[tuple[str, ...]] = ()

    seed: int = 0
    progress: Progress = silent
    #: Small JSON values that `evaluate` may leave for the plots of a version's report. They go into the manifest.
    curves: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @abstractmethod
    def read(self, reader: Reader) -> Data:
        """Read and clean the files, dropping rows only through `Table.drop`. The result has one fixed row order."""

    @abstractmethod
    def period(self, data: Data) -> tuple[date, date] | None:
        """The first and last day that the model learns from, or None where the data has no dates."""

    @abstractmethod
    def split(self, data: Data) -> Split[Data]:
        """Hold out the latest period."""

    @abstractmethod
    def fit(self, data: Data) -> Artifact:
        """The same data and seed give the same bytes."""

    @abstractmethod
    def evaluate(self, predictor: Predictor, split: Split[Data]) -> list[Score]:
        """Score a predictor fitted on `split.past`, beside a naive baseline. The first score is the headline."""
