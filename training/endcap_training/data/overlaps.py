"""Counts once the rows that several exports of one input repeat. Repeats inside one file are real, and stay."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from endcap_services.errors import DataError
from endcap_training.data.roles import Kind
from endcap_training.data.table import Table

#: Two files overlap if this share of one's rows, in the time that both cover, are in the other too.
OVERLAP = 0.8
#: Under this share, rows can be alike by chance, as when two tills each sell a loaf on the same day.
CHANCE = 0.2
REASON = "that another file has too"


class _Export(NamedTuple):
    """One file's rows. Each array is sorted, and a row's second copy in the file has another hash than its first."""

    times: NDArray[np.int64]
    keys: NDArray[np.uint64]
    values: NDArray[np.uint64]
    repeats: int

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "_Export":
        times, keys, values, repeat = (rows[name].to_numpy() for name in ("time", "key", "values", "repeat"))
        copy = repeat.astype(np.uint64)
        return cls(np.sort(times), np.sort(keys + copy), np.sort(values + copy), int(np.count_nonzero(copy)))

    def rows_within(self, other: "_Export") -> int:
        return int(self.times.searchsorted(other.times[-1], "right") - self.times.searchsorted(other.times[0]))


def drop_overlaps(table: Table, choice: str | None) -> None:
    """`choice` is the user's: "once" takes all rows that files share for overlap, and "add" takes none."""
    if len(table.files) < 2 or choice == "add":
        return
    frame, roles = table.frame, [role for role in table.roles if table.has(role.name)]
    timed = any(role.name == "time" for role in roles)
    # Only a row that is added up does harm by counting twice, and one with an order's number is known by that.
    summed = timed and {role.name for role in roles} & {"quantity", "order"} == {"quantity"}
    rows = frame.select(
        "line",
        file=pl.lit(pl.Series([start for _, start in table.files])).search_sorted(pl.col("line"), "left") - 1,
        time=pl.col("time").cast(pl.Int64).fill_null(0) if timed else pl.lit(0),
        values=pl.struct(pl.exclude("line")).hash(),
        key=pl.struct(role.name for role in roles if role.kind in (Kind.ID, Kind.TIME)).hash() if summed else 0,
    )
    # Where each file has one total for a day, shop and item, a later export may have corrected or completed it.
    totals = summed and not rows.select(pl.struct("file", "key").is_duplicated().any()).item()
    rows = rows.with_columns(key="key" if totals else "values")
    rows = rows.with_columns(repeat=pl.int_range(pl.len()).over("file", "key"))
    shared = _shared(rows)
    exports = {file: _Export.of(part) for (file,), part in rows.partition_by("file", as_dict=True).items()}

    # How often two rows of one file are alike says how often two rows of different files would be.
    repeat_rate = 2 * sum(one.repeats for one in exports.values()) / sum(len(one.keys) ** 2 for one in exports.values())

    overlapping, alike = [], 0
    pairs = shared.group_by("file", "later").agg(pl.len(), pl.min("line")).sort("file", "later")
    for file, later, count, line in pairs.iter_rows():
        one, other = exports[file], exports[later]
        equal = _common(one.values, other.values)
        share = equal / max(min(one.rows_within(other), other.rows_within(one)), 1)
        if choice or share >= OVERLAP or (totals and equal == _common(one.keys, other.keys)):
            overlapping.append((file, later))
        elif share < CHANCE and equal <= _most_by_chance(repeat_rate * len(one.keys) * len(other.keys)):
            alike += count
        elif not summed:
            overlapping.append((file, later))
        else:
            raise DataError(
                f"{table.files[file][0]} and {table.files[later][0]} have {count:,} rows for the same sales, as at "
                f"{table.place(line)}, but differ in others. If they are exports of the same sales, say "
                "--overlap once; if they are of different tills or channels, say --overlap add"
            )
    chosen = pl.DataFrame(overlapping, shared.select("file", "later").schema, orient="row")
    table.drop(pl.col("line").is_in(shared.join(chosen, on=["file", "later"])["line"].implode()), REASON)
    if alike:
        table.notes.append(f"kept {alike:,} rows that equal a row of another file, as the files do not overlap")


def _most_by_chance(expected: float) -> float:
    return 2 * expected + 10 if expected else 0


def _common(*hashes: NDArray[Any]) -> int:
    few, many = sorted(hashes, key=len)
    return int(np.count_nonzero(many.take(many.searchsorted(few), mode="clip") == few))


def _shared(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that a `later` file has too. Files go by the time that they reach."""
    order = rows.group_by("file").agg(pl.max("time"), pl.len()).sort("time", "len", "file").with_row_index("rank")
    same = (pl.col("key") == pl.col("key").shift(-1)) & (pl.col("repeat") == pl.col("repeat").shift(-1))
    return (
        rows.filter(pl.col("key").is_duplicated())
        .join(order.select("file", "rank"), on="file")
        .sort("key", "repeat", "rank")
        .with_columns(later=pl.col("file").shift(-1))
        .filter(same)
    )
