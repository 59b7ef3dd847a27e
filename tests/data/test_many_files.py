"""Folders, patterns and workbooks: which files count, where a row is, and exports that overlap."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from endcap_services.errors import DataError
from endcap_training.bundles.transactions import ROLES
from endcap_training.data.overlaps import REASON
from endcap_training.data.reader import Reader
from endcap_training.forecast.files import SALES
from tests.data.forms import saved, workbook

COLUMNS = ["date", "shop_id", "item_id", "quantity"]


def till_lines(seed=0, days=20, items=8):
    """Lines with no receipt number and no time of day, so that many are alike."""
    rng = np.random.default_rng(seed)
    lines = [
        (date(2024, 1, 1) + timedelta(day), "s", f"i{rng.integers(items)}", int(rng.integers(1, 3)))
        for day in range(days)
        for _ in range(10)
    ]
    return pl.DataFrame(lines, COLUMNS, orient="row")


def totalled(lines):
    return lines.group_by(COLUMNS[:3], maintain_order=True).sum()


def read(folder, *exports, **options):
    for number, export in enumerate(exports):
        export.write_csv(folder / f"{number}.csv")
    return Reader(**options).read(folder, SALES)


def sales_of(table):
    return sorted(table.frame.select(pl.col("time").dt.date(), "shop", "item", "quantity").rows())


def days(lines, first, last):
    return lines.filter(pl.col("date").dt.day().is_between(first, last))


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(1, 20), st.integers(0, 20)), min_size=2, max_size=5), st.booleans())
def test_exports_of_any_days_give_each_sale_once(tmp_path_factory, windows, as_totals):
    lines = totalled(till_lines()) if as_totals else till_lines()
    exports = [days(lines, first, first + length) for first, length in windows]
    table = read(tmp_path_factory.mktemp("exports"), *exports)
    covered = pl.concat(exports)["date"].implode()
    assert sales_of(table) == sorted(lines.filter(pl.col("date").is_in(covered)).rows())
    assert table.rows_read == len(table.frame) + table.dropped.get(REASON, [0])[0]


def test_an_export_cut_in_the_middle_of_a_day_is_completed_by_the_next(tmp_path):
    lines = till_lines()
    assert sales_of(read(tmp_path, lines[:125], lines[63:])) == sorted(lines.rows())


def test_a_later_export_corrects_a_days_total(tmp_path):
    lines = till_lines()
    assert sales_of(read(tmp_path, totalled(lines[50:]), totalled(lines[:125]))) == sorted(totalled(lines).rows())


def test_sales_that_are_alike_by_chance_all_count(tmp_path):
    tills = till_lines(1, items=60), till_lines(2, items=60)
    table = read(tmp_path, *tills)
    assert sales_of(table) == sorted(pl.concat(tills).rows())
    assert "do not overlap" in table.notes[0]


@pytest.mark.parametrize("column", ["till", "receipt_id"])
def test_a_till_or_a_receipt_tells_like_sales_apart(tmp_path, column):
    tills = [till_lines().with_columns(pl.lit(number).alias(column)) for number in range(2)]
    assert len(read(tmp_path, *tills).frame) == 400


@pytest.mark.parametrize("shape", [totalled, pl.DataFrame])
def test_files_that_are_half_alike_name_the_option(tmp_path, shape):
    one, other = shape(till_lines(1)), shape(till_lines(2))
    with pytest.raises(DataError, match=r"--overlap once.*--overlap add"):
        read(tmp_path, one, other)
    assert sales_of(read(tmp_path, overlap="add")) == sorted(pl.concat([one, other]).rows())
    assert max(len(one), len(other)) < len(read(tmp_path, overlap="once").frame) < len(one) + len(other)


def test_one_days_export_is_settled_by_another(tmp_path):
    saved(tmp_path, "date,shop,item,qty\n01/02/2024,s,i,1\n", "a.csv")
    saved(tmp_path, "date,shop,item,qty\n13/02/2024,s,i,1\n", "b.csv")
    assert [sale[0] for sale in sales_of(read(tmp_path))] == [date(2024, 2, 1), date(2024, 2, 13)]


def test_the_account_names_files_lines_and_what_differs(tmp_path):
    saved(tmp_path, "order,item,price\n1,a,1\n1,,1\n", "a.csv")
    saved(tmp_path, "order,item\n", "b.csv")
    saved(tmp_path, "Title\nsku,order\nb,2\nc,2\n,2\n", "c/d.csv")
    saved(tmp_path, "", "notes.md")
    account = Reader().read(tmp_path, ROLES).account()
    assert (account["files"], account["rows_read"], account["rows_kept"]) == (3, 5, 3)
    assert account["dropped"] == [{"reason": "with no item", "rows": 2, "lines": [3, 5], "files": ["a.csv", "c/d.csv"]}]
    assert [note.rpartition(": ")[2] for note in account["notes"]] == [
        "notes.md",
        "item=sku in c/d.csv",
        "no price column in b.csv, c/d.csv",
    ]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("", r"b\.csv has no item column.*pattern"),
        ("*.xlsx", "no data files"),
        ("c.csv", "No such file"),
        ("a.csv/sheet", "neither a zip nor a workbook"),
    ],
)
def test_a_path_that_will_not_do_says_why(tmp_path, path, message):
    saved(tmp_path, "order,item\n1,a\n", "a.csv")
    saved(tmp_path, "order,colour\n1,red\n", "b.csv")
    with pytest.raises(DataError, match=message):
        Reader().read(tmp_path / path, ROLES)


def test_a_workbooks_other_sheets_are_named_and_can_be_chosen(tmp_path):
    sheets = {"Top": [["order", "item"], [9, "z"]], "All": [[], ["order", "item", "price"], [1, "a", 2.5]]}
    path = workbook(tmp_path / "book.xlsx", sheets)
    table = Reader().read(path, ROLES)
    assert table.frame.select("line", "item").rows() == [(3, "a")]
    assert "book.xlsx/Top" in table.notes[0]
    assert Reader().read(path / "Top", ROLES).frame["item"].to_list() == ["z"]
    with pytest.raises(DataError, match="it has Top, All"):
        Reader().read(path / "Bottom", ROLES)


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["order", "item"])
        sheet.merge_range("B3:B4", 7)
        sheet.write_column("C3", ["a", "b", "c"])
    table = Reader().read(tmp_path / "book.xlsx", ROLES)
    assert table.frame.select("order", "item").rows() == [("7", "a"), ("7", "b")]
    assert table.dropped == {"with no order": (1, [5])}
