import gzip
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.ids import canonical_id
from endcap_training.data.numbers import DECIMAL_MARK, decimal_evidence, parse_numbers
from endcap_training.data.reader import Reader
from endcap_training.data.roles import CUSTOMER, ITEM, NAME, PRICE, QUANTITY, TIME
from endcap_training.data.times import DATE_ORDER, date_order_evidence, parse_times
from endcap_training.data.writer import write_csv

ROLES = (ITEM, NAME, PRICE, TIME, CUSTOMER.optional())
CLEAN = """\
item_id,description,price,date,customer_id
007,"Café, large",1234.5,2024-03-01 09:05:00,17850
12,Mug,2,2024-03-25 18:00:00,
"""
ROWS = [
    ("007", "Café, large", 1234.5, datetime(2024, 3, 1, 9, 5), "17850"),
    ("12", "Mug", 2.0, datetime(2024, 3, 25, 18), None),
]


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="file.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        reader = Reader(**options)
        table = reader.read(tmp_path / name, ROLES)
        reader.check_column_choices()
        return table

    return read_content


def swapped(*pairs):
    text = CLEAN
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


FORMS = {
    "clean": CLEAN,
    "byte-order mark and Windows line ends": "\ufeff" + swapped("\n", "\r\n"),
    "old Mac line ends": swapped("\n", "\r"),
    "title and empty rows": "Sales, by item\n\n" + swapped("\n12", "\n\n,,,,\n12"),
    "headers in another case": swapped("item_id,description", " Item ID ,DESCRIPTION"),
    "header repeated": swapped("\n12", "\nitem_id,description,price,date,customer_id\n12"),
    "semicolons and decimal commas": swapped(",", ";", '"Café; large"', "Café, large", "1234.5", "1.234,50 €"),
    "tabs": swapped(",", "\t", '"Café\t large"', "Café, large"),
    "currency and thousands": swapped("1234.5", '"$1,234.50"', ",2,", ",USD 2,"),
    "ids through a spreadsheet": swapped("17850", "17850.0", "\n12,", "\n12.0,", "18:00:00,", "18:00:00,NULL"),
    "day first": swapped("2024-03-01", "01/03/2024", "2024-03-25", "25/03/2024"),
    "month first": swapped("2024-03-01 09:05:00", "3/1/24 9:05 AM", "2024-03-25 18:00:00", "3/25/24 6:00 PM"),
    "dotted": swapped("2024-03-01", "01.03.2024", "2024-03-25", "25.03.2024"),
    "month names": swapped("2024-03-01", "1-Mar-24", "2024-03-25 18:00:00", '"March 25, 2024 18:00"'),
    "ISO with an offset": swapped(" 09:05:00", "T09:05:00.000+01:00", " 18:00:00", "T18:00:00Z"),
    "epoch": swapped("2024-03-01 09:05:00", "1709283900", "2024-03-25 18:00:00", "1711389600000"),
    "spreadsheet day numbers": swapped("2024-03-01 09:05:00", "45352.3784722", "2024-03-25 18:00:00", "45376.75"),
    "full-width digits": swapped("1234.5", "１２３４．５", "2024-03-25", "２０２４／０３／２５"),
    "a midnight beside the time": swapped("date", "date,time", " 09", " 00:00:00,09", " 18", " 00:00,1899-12-31 18"),
    "local currencies": swapped(",", ";", '"Café; large"', "Café, large", "1234.5", "1 234,50 zł", ";2;", ";Fr. 2.-;"),
    "ids kept as text": swapped("007", '="007"', "18:00:00,", "18:00:00,NA"),
    "spaces after commas": swapped(',"', ', "', ",2", ", 2"),
    "a row of totals": CLEAN + "Total,,1236.5,,\n",
    "accents apart and no-break spaces": swapped("é, ", "e\u0301,\xa0", "Mug", "Mug\0"),
    "files joined together": swapped("\n12", "\n\ufeffitem_id,description,price,date,customer_id\n12"),
    "date and time apart": swapped("date", "date,time", " 09", ",09", " 18", ",18"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_same_table(read, form):
    assert read(FORMS[form]).frame.drop("line").rows() == ROWS


def test_gzip_and_parquet_give_the_same_table(read, tmp_path):
    assert read(gzip.compress(CLEAN.encode()), "file[1].csv.gz").frame.drop("line").rows() == ROWS
    typed = pl.DataFrame(ROWS, ["item_id", "name", "price", "date", "customer_id"], orient="row")
    typed.with_columns(pl.col("customer_id").cast(pl.Float64)).write_parquet(tmp_path / "typed")
    assert read((tmp_path / "typed").read_bytes(), "file.parquet", decimal=",").frame.drop("line").rows() == ROWS


@pytest.mark.parametrize(
    ("content", "option", "settled"),
    [
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (swapped("2024-03-01", "01/03/2024"), "--date-order", {"date_order": "dmy"}),
        (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
        (swapped("2024-03-01", "01.03.2024"), "--date-order", {"date_order": "dmy"}),
        (swapped("item_id", "Artikel"), "--column item=NAME", {"columns": {"item": "ARTIKEL"}}),
    ],
)
def test_what_a_file_cannot_settle_names_the_option_that_does(read, content, option, settled):
    with pytest.raises(DataError, match=option):
        read(content)
    assert read(content, **settled).frame.drop("line").rows() == ROWS


@pytest.mark.parametrize(("decimal", "price"), [(".", 1234), (",", 1.234)])
def test_a_doubtful_comma_is_never_guessed(read, decimal, price):
    content = swapped("1234.5", '"1,234"')
    with pytest.raises(DataError, match=r"column price: '1,234'.*--decimal"):
        read(content)
    assert read(content, decimal=decimal).frame["price"][0] == price


@pytest.mark.parametrize(
    ("columns", "message"), [({"colour": "x"}, "not one of the roles"), ({"price": "cost"}, "no file has")]
)
def test_a_column_choice_that_does_nothing_is_refused(read, columns, message):
    with pytest.raises(InvalidArgumentError, match=message):
        read(CLEAN, columns=columns)


def test_one_column_settles_the_decimal_mark_of_another(tmp_path):
    (tmp_path / "file.csv").write_text("price;quantity\n2,55;1.200\n")
    assert Reader().read(tmp_path / "file.csv", [PRICE, QUANTITY]).frame.drop("line").rows() == [(2.55, 1200)]


def test_a_stored_number_is_not_read_by_the_mark_of_the_text_beside_it(tmp_path):
    (tmp_path / "file.jsonl").write_text('{"price": 1.234}\n{"price": "1.234"}\n{"price": "2,50"}\n{"price": 1e-7}')
    assert Reader().read(tmp_path / "file.jsonl", [PRICE]).frame["price"].to_list() == [1.234, 1234, 2.5, 1e-7]


@pytest.mark.parametrize(
    ("old", "new", "role"),
    [
        ("12,", "5.01E+12,", "item"),
        ("12,", "x" * 129 + ",", "item"),
        ("12,", "1\x1b2,", "item"),
        ("18:00:00", "18:75:00", "time"),
        ("2024-03-25", "2024-02-30", "time"),
        ("2024-03-25", "2099-12-31", "time"),
        (",2,", ",inf,", "price"),
        (",2,", ",1.2.3,", "price"),
    ],
)
def test_a_cell_that_would_mislead_is_unreadable(read, old, new, role):
    ((reason, (_, lines)),) = read(swapped(old, new) + CLEAN.partition("\n")[2] * 5).dropped.items()
    assert (reason.partition(",")[0], lines) == (f"unreadable: bad {role}", [3])


def test_every_row_is_accounted_for(read):
    bad = ",Mug,2,2024-03-25,\n1,Mug,two,2024-03-25,\n1,Mug,2,1900-01-01,\n1,Mug,2,2024-03-25,,extra\n\n"
    account = read(CLEAN + bad + "1,Mug,2,2024-03-25,\n" * 20).account()
    assert (account["rows_read"], account["rows_kept"]) == (27, 22)
    assert {drop["reason"]: drop["lines"] for drop in account["dropped"]} == {
        "with no item": [4],
        "unreadable: bad price, not a number": [5],
        "unreadable: bad time, not a date from 1971 to 2098": [6],
        "unreadable: more cells than the header has": [7],
        "empty": [8],
    }


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN + "1,Mug,two,2024-03-25,\n" * 2, "file.csv", "too much of"),
        (CLEAN + ",Mug,2,2024-03-25,\n" * 3, "file.csv", "too much of"),
        (gzip.compress(CLEAN.encode())[:-9], "file.csv.gz", "cannot read"),
        ("PAR1" + CLEAN, "file.parquet", "cannot read"),
        (b"PK\3\4" + CLEAN.encode(), "file.xlsx", "cannot read"),
        (b"\xd0\xcf\x11\xe0" + CLEAN.encode(), "file.xls", "cannot read"),
    ],
)
def test_a_broken_file_is_refused(read, content, name, message):
    with pytest.raises(DataError, match=message):
        read(content, name)


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_amounts_in_any_notation_are_read_exactly(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    evidence = decimal_evidence(pl.Series(cells), ";")
    assert parse_numbers(pl.Series(cells), DECIMAL_MARK.settle(evidence, evidence)).to_list() == [
        amount / 100 for amount in cents
    ]


@given(
    st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), min_size=1),
    st.sampled_from(
        [
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
            "%d-%m-%y %H:%M",
            "%a, %m.%d.%Y %H:%M",
            "%Y-%m-%dT%H:%M",
            "%d %b %Y %H:%M",
        ]
    ),
)
def test_times_are_read_exactly_or_not_at_all(times, form):
    cells = pl.Series([time.strftime(form) for time in times])
    evidence = date_order_evidence(cells)
    try:
        parsed = parse_times(cells, DATE_ORDER.settle(evidence, evidence))
    except DataError:
        assert all(time.day <= 12 for time in times)
    else:
        assert parsed.to_list() == [time.replace(second=0, microsecond=0) for time in times]


@given(st.lists(st.text("017., a", min_size=1, max_size=5).filter(str.strip), min_size=1))
def test_files_and_requests_agree_on_ids(tmp_path_factory, ids):
    path = tmp_path_factory.mktemp("ids") / "ids.csv"
    pl.DataFrame({"item_id": ids, "other": "x"}).write_csv(path)
    assert Reader().read(path, [ITEM]).frame["item"].to_list() == list(map(canonical_id, ids))


def test_text_that_a_spreadsheet_would_run_is_written_as_text(tmp_path):
    write_csv([pl.DataFrame({"id": ["=1+1", "@x", "-5", "+A1", "a=b"], "score": -1.5})], tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv").rows() == [(text, -1.5) for text in ("'=1+1", "'@x", "-5", "'+A1", "a=b")]
