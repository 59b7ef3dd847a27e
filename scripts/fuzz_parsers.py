"""Fuzzes the parsers of input files. It needs `pip install atheris`.

python scripts/fuzz_parsers.py records|quoting|files -max_total_time=120 -timeout=10
"""

import csv
import io
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["endcap_training"]):
    from endcap_services.errors import DataError
    from endcap_training.bundles.transactions import ROLES
    from endcap_training.data.quoting import Quoting
    from endcap_training.data.reader import Reader
    from endcap_training.data.records import parse_record

SEEDS = [
    "{'order': 7L, 'item': u'caf\\xe9 \\ud83d', 'name': [b'a', (1.5, None)], 'price': -2e3}",
    '{"order": 1, "item": "a", "date": 1709283900, "price": "1.234,50 €", "name": {"a": [true]}}\n',
    'Title\norder;item;date;time;qty;price\n1;"a""b";25.03.2024;9:05 PM;(1);1 234,50 kr\n2;12" x;1-Mar-24;;2-;\n',
    'order,item,date,price,name\n="01",5.0,2024-03-01T09:05:00+01:00,"$1,234.5","two\nlines"\r\n',
]


def records(data: bytes) -> None:
    """Any line is a record of text that UTF-8 can hold, or is refused."""
    for key, cell in (parse_record(data.decode(errors="replace")) or {}).items():
        (key + (cell or "")).encode()


def quoting(data: bytes) -> None:
    """Any text becomes strict CSV, which then stays as it is."""
    text = data.decode(errors="replace").replace("\r", "") + "\n"
    strict = "".join(Quoting(",", 3).strict([text]))
    rows = list(csv.reader(io.StringIO(strict), strict=True))
    assert 1 <= len(rows) <= text.count("\n")
    assert "".join(Quoting(",", 2).strict(io.StringIO(strict))) == strict


def files(data: bytes) -> None:
    """Any file is explained, or is read with every row accounted for."""
    with tempfile.NamedTemporaryFile() as file, suppress(DataError):
        file.write(data)
        file.flush()
        account = Reader().read(Path(file.name), ROLES).account()
        assert account["rows_read"] == account["rows_kept"] + sum(drop["rows"] for drop in account["dropped"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(seed)
        target = {"records": records, "quoting": quoting, "files": files}[sys.argv[1]]
        atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], atheris.instrument_func(target))
        atheris.Fuzz()
