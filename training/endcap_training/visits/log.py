"""A cleaned log of visits, and the ways of cutting it for validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.ids import IdIndex

#: A fold holds out one part in this many.
FOLDS = 10


@dataclass(frozen=True)
class Log:
    """One row for each user and business, oldest first. Rows of the same time, or with none, are in a seeded order.

    Every part of a log keeps the whole one's ids, so an id may have no rows.
    """

    #: `user` and `business` as rows of the indexes; `rating`, `time` and `text`, which may be null; `labels`, a list.
    frame: pl.DataFrame
    user_ids: IdIndex
    business_ids: IdIndex
    category_keys: IdIndex
    #: (businesses, categories) ones, from the reviews and from the file of businesses.
    reviewed_categories: sparse.csr_array
    listed_categories: sparse.csr_array
    #: The lowest and highest rating, or None where there are no ratings.
    scale: tuple[float, float] | None
    #: Adds a last user and a last business with no id and no rows. A model's rows for them then answer for UNKNOWN,
    #: and come out just like those of an id whose rows are all held out.
    strangers: bool = False

    def __len__(self) -> int:
        return self.frame.height

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids) + self.strangers, len(self.business_ids) + self.strangers

    @property
    def is_timed(self) -> bool:
        return self.frame["time"].drop_nulls().n_unique() > 1

    @cached_property
    def users(self) -> Rows:
        return self.frame["user"].to_numpy()

    @cached_property
    def businesses(self) -> Rows:
        return self.frame["business"].to_numpy()

    @cached_property
    def ages(self) -> Floats:
        """How old each row is: 0 at the log's last time, 1 at its first or with no time."""
        time = pl.col("time").cast(pl.Int64)
        ages = (time.max() - time) / (time.max() - time.min())
        return self.frame.select(ages.fill_nan(1).fill_null(1)).to_series().to_numpy()

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """(users, businesses) ones."""
        return ones(self.users, self.businesses, self.shape)

    @cached_property
    def categories(self) -> sparse.csr_array:
        """(businesses, categories) ones. A business whose reviews are all held out has only its listed categories."""
        reviewed = np.bincount(self.businesses, minlength=len(self.business_ids)) > 0
        both = (self.reviewed_categories * reviewed[:, None] + self.listed_categories).tocsr()
        both.resize((self.shape[1], both.shape[1]))
        return both.sign()

    def take(self, chosen: NDArray[np.bool_] | pl.Expr) -> "Log":
        return replace(self, frame=self.frame.filter(chosen))

    def fold(self, number: int) -> "Fold":
        """Fold 0 holds out the latest tenth. Folds 1 to 10 share out all the rows at random."""
        if number:
            held_out = np.random.default_rng(0).permutation(len(self)) % FOLDS == number - 1
        else:
            held_out = np.arange(len(self)) >= len(self) - max(1, len(self) // FOLDS)
        return Fold(self.take(~held_out), self.take(held_out))

    def folds_for(self, rows: int, most: int = FOLDS) -> int:
        """How many folds hold out about this many rows between them."""
        return min(most, max(1, round(rows * FOLDS / len(self))))


class Fold(NamedTuple):
    seen: Log
    held_out: Log


def ones(rows: NDArray[Any], columns: NDArray[Any], shape: tuple[int, int]) -> sparse.csr_array:
    """A matrix with a one at each of these distinct cells."""
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows.astype(np.int32), columns.astype(np.int32))), shape)


def latest_first(owners: Rows, values: NDArray[Any], count: int) -> tuple[Rows, NDArray[Any]]:
    """A Ragged's offsets and values, from two columns that are oldest first."""
    order = np.argsort(owners[::-1], kind="stable")
    return np.concatenate([[0], np.bincount(owners, minlength=count).cumsum()]), values[::-1][order]


def checked_users(log: Log, seed: int) -> NDArray[np.bool_]:
    """The users whose examples check a learner instead of teaching it: a fifth, or a tenth of a large log's."""
    one_in = 10 if len(log) > 100_000 else 5
    return np.asarray(np.random.default_rng(seed).permutation(len(log.user_ids)) % one_in == 0)
