"""Tells a file's format by its content, whatever its name."""

from itertools import chain

from endcap_services.errors import DataError
from endcap_training.data.delimited import read_delimited
from endcap_training.data.lines import blocks_of
from endcap_training.data.parquet import read_parquet
from endcap_training.data.records import holds_records, read_records
from endcap_training.data.sheet import HeaderScore, Sheet
from endcap_training.data.sources import ZIP, Source
from endcap_training.data.workbooks import read_workbook

_PARQUET, _OLD_EXCEL = b"PAR1", b"\xd0\xcf\x11\xe0"


def read_sheets(source: Source, encoding: str, score: HeaderScore) -> list[Sheet]:
    """Only a workbook has several."""
    if source.start.startswith((ZIP, _OLD_EXCEL)):
        return read_workbook(source, score)
    if source.inner:
        raise DataError(f"it is neither a zip nor a workbook, so it has no {source.inner}")
    if source.start.startswith(_PARQUET):
        return [read_parquet(source)]
    blocks = blocks_of(source.file, encoding)
    first = next(blocks, "")
    return [read_records(chain([first], blocks)) if holds_records(first) else read_delimited(first, blocks, score)]
