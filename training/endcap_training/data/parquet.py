"""Reads Parquet."""

from collections.abc import Iterator, Sequence

import polars as pl

from endcap_services.errors import DataError
from endcap_training.data.sheet import STORED_NUMBER, Sheet, distinct_headers, numbered
from endcap_training.data.sources import Source
from endcap_training.data.spool import PART_ROWS

#: What a row counts for, at the least, towards the file's unpacked size.
_ROW_BYTES = 8


def read_parquet(source: Source) -> Sheet:
    scan = pl.scan_parquet(source.file)
    schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
    source.allowance.spend(rows * _ROW_BYTES)
    names = dict(zip(distinct_headers(schema.names()), schema.names(), strict=True))

    def parts(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        columns = scan.select(pl.nth(schema.names().index(names[header])).alias(header) for header in wanted)
        line = 1
        for frame in columns.collect_batches(chunk_size=PART_ROWS):
            source.allowance.spend(sum(map(_text_bytes, frame)))
            yield numbered(pl.DataFrame([_text(cells) for cells in frame]), line)
            line += frame.height

    return Sheet(list(names), parts)


def _text_bytes(cells: pl.Series) -> int:
    """Repeats of a text share their bytes, until they are worked on."""
    if isinstance(cells.dtype, pl.Categorical | pl.Enum):
        return int(cells.cat.len_bytes().cast(pl.Int64).sum())
    return 0 if cells.dtype.is_numeric() or cells.dtype.is_temporal() else int(cells.estimated_size())


def _text(cells: pl.Series) -> pl.Series:
    """A list's parts are joined by `|`, as they are in other formats."""
    if isinstance(cells.dtype, pl.List) and not cells.dtype.inner.is_nested():
        return cells.cast(pl.List(pl.String)).list.join("|")
    if cells.dtype.is_nested():
        raise DataError(f"column {cells.name} holds nested values, where single ones are needed")
    if cells.dtype.is_float() or cells.dtype.is_decimal():
        number = pl.first()
        whole = number.cast(pl.Int64, strict=False)
        text = pl.when(whole == number).then(whole.cast(pl.String)).otherwise(STORED_NUMBER + number.cast(pl.String))
        return cells.to_frame().select(text.alias(cells.name)).to_series()
    return cells.cast(pl.String)
