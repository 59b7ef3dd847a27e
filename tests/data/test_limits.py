"""Input past a limit is refused by the command itself, before a cap on memory or on CPU time would stop it."""

import gzip
import resource
import subprocess
import zipfile

import polars as pl
import pytest
import xlsxwriter

from endcap_training.data.lines import MAX_LINE_CHARACTERS
from endcap_training.data.sheet import MAX_COLUMNS
from tests.data.forms import saved, workbook, zipped
from tests.support.processes import endcap_command, environment

pytestmark = pytest.mark.slow

MEMORY_BYTES = 2**30
CPU_SECONDS = 15
HEADER = b"order,item\n"
MEGABYTE = b"1,a\n" * 250_000
MONTHS = [f"2024-{month:02}-01" for month in range(1, 13)]


def gzip_bomb(folder):
    return saved(folder, gzip.compress(HEADER) + gzip.compress(MEGABYTE) * 2_000, "2 GB.csv.gz")


def zip_bomb(folder):
    return zipped(folder / "bomb.zip", {f"{n}.csv": HEADER + MEGABYTE * 30 for n in range(8)})


def zip_in_zips(folder):
    content = HEADER
    for name in ("a.csv", "b.zip", "c.zip"):
        content = zipped(folder / "nest.zip", {name: content}).read_bytes()
    return folder / "nest.zip"


def workbook_bomb(folder):
    with zipfile.ZipFile(workbook(folder / "book.xlsx", {"A": [["order", "item"]]}), "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet2.xml", MEGABYTE * 100)
    return folder / "book.xlsx"


def one_long_text_in_every_cell(folder):
    return workbook(folder / "book.xlsx", {"A": [["order", "item"], *[["x" * 32_000] * 2] * 40_000]})


def stray_cell(folder):
    with xlsxwriter.Workbook(folder / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["order", "item"])
        sheet.write("XFD1048576", "x")
    return folder / "book.xlsx"


def parquet_of_endless_rows(folder):
    pl.select(order=pl.repeat(True, 50_000_000), item=True).write_parquet(folder / "file.parquet")
    return folder / "file.parquet"


def parquet_of_one_long_text(folder):
    texts = pl.Series(["x" * 100_000], dtype=pl.Categorical).gather([0] * 50_000)
    pl.DataFrame({"order": 1, "item": texts}).write_parquet(folder / "file.parquet")
    return folder / "file.parquet"


def parquet_of_one_long_plain_text(folder):
    texts = pl.Series(["x" * 100_000]).gather([0] * 15_000)
    pl.DataFrame({"order": 1, "item": texts}).write_parquet(folder / "file.parquet")
    return folder / "file.parquet"


def giant_line(folder):
    with (folder / "file.csv").open("wb") as file:
        file.write(HEADER + b"1,")
        file.truncate(20 * 2**30)
    return folder / "file.csv"


def mark_never_closed(folder):
    return saved(folder, HEADER + b'1,"a\n' + MEGABYTE * 3)


def too_many_columns(folder):
    return saved(folder, "order,item" + "," * MAX_COLUMNS + "\n")


def deep_nesting(folder):
    return saved(folder, '{"order": 1, "item": 1}\n' + ('{"item": ' + "[" * (MAX_LINE_CHARACTERS - 10) + "\n") * 5)


def sales(folder, *more):
    return saved(folder, "date,shop,item,qty\n" + "".join(f"{day},s,i,1\n" for day in [*MONTHS, *more]))


def stray_year(folder):
    return sales(folder, "2098-01-01")


def receipts_taken_for_shops(folder):
    return saved(folder, "date,shop,item,qty\n" + "".join(f"{MONTHS[n % 12]},{n},{n},1\n" for n in range(50_000)))


def check_under_caps(path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    settings = environment(path.parent, POLARS_MAX_THREADS="2")
    return subprocess.run(endcap_command("check", path), env=settings, preexec_fn=cap, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (gzip_bomb, "unpacks to over"),
        (zip_bomb, "unpacks to over"),
        (zip_in_zips, "packed more than 2 times"),
        (workbook_bomb, "unpacks to over"),
        (one_long_text_in_every_cell, "unpacks to over"),
        (stray_cell, "look for a stray cell"),
        (parquet_of_endless_rows, "unpacks to over"),
        (parquet_of_one_long_text, "unpacks to over"),
        (parquet_of_one_long_plain_text, "unpacks to over"),
        (giant_line, "line 2 is longer than 1,000,000"),
        (mark_never_closed, "quotation mark that is not closed"),
        (too_many_columns, "the limit is 20,000"),
        (deep_nesting, "at most 32 levels"),
        (stray_year, "stray dates, as at line 14"),
        (receipts_taken_for_shops, "50,000 items in 50,000 shops"),
    ],
)
def test_a_file_past_a_limit_is_refused(make, message, tmp_path):
    done = check_under_caps(make(tmp_path))
    assert done.returncode == 1, done.stderr[-500:]
    assert done.stderr.startswith("Error: ")
    assert message in done.stderr


def test_placeholder_dates_are_dropped_and_stretch_nothing(tmp_path):
    done = check_under_caps(sales(tmp_path, "1900-01-01", "2099-12-31"))
    assert done.returncode == 0, done.stderr
    assert "period: 2024-01-01 to 2024-12-01" in done.stdout
    assert "dropped 2 unreadable: bad time, not a date from 1971 to 2098 (lines 14, 15)" in done.stdout
