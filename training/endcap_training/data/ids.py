"""Ids in a table → rows of a model's arrays."""

import polars as pl

from endcap_services.predictors.ids import UNKNOWN, IdIndex


def index_of(*columns: pl.Series) -> IdIndex:
    """An index of every id in the columns."""
    return IdIndex.of(text for column in columns for text in column.drop_nulls().unique())


def rows_of(column: pl.Series, index: IdIndex) -> pl.Series:
    """Each id's row as Int32, under the column's own name. Null and unknown ids get UNKNOWN."""
    ids = column.drop_nulls().unique()
    return column.replace_strict(ids, pl.Series(index.rows(ids.to_list())), default=UNKNOWN, return_dtype=pl.Int32)
