"""Reading and cleaning reviews."""

import gzip
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_training.data.lines import MAX_LINE_CHARACTERS
from endcap_training.data.reader import Reader
from endcap_training.data.records import MAX_KEYS, parse_record
from endcap_training.visits.reading import read_log
from tests.visits import logs

RECORDS = [
    {
        "rating": float(1 + n % 5),
        "businessID": f"B{n % 7}",
        "reviewText": f'It\'s "café" number {n}, 12L 😀',
        "userID": f"U{n}",
        "reviewTime": "Sep 10, 2013",
        "unixReviewTime": 1378771200 + 86400 * n,
        "categories": ["Bar", "Fish, Chips"][: 1 + n % 2],
    }
    | ({"categoryID": n % 2} if n % 3 else {})
    for n in range(12)
]


def python2(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"'{key}': {python2(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(python2, value)) + "]"
    if isinstance(value, str):
        return "u" + ascii(value).replace("\\U0001f600", "\\ud83d\\ude00")
    return f"{value}L" if isinstance(value, int) else repr(value)


def read(path, content, scale=None):
    path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())
    reader = Reader()
    return read_log(reader, path, None, scale, 0), reader.tables[0]


def as_csv(join):
    return pl.DataFrame([record | {"categories": join(record["categories"])} for record in RECORDS]).write_csv()


def categories_of(log):
    rows, columns = log.categories.nonzero()
    return sorted(zip(log.business_ids.at(rows), log.category_keys.at(columns), strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.json.gz", "\n".join(map(python2, RECORDS))),
        ("python3.txt", "\n".join(map(repr, RECORDS))),
        ("reviews.jsonl", "\n".join(map(json.dumps, RECORDS))),
        ("windows.json", "\ufeff\r\n" + "\r\n\r\n".join(json.dumps(r, ensure_ascii=False) for r in RECORDS[::-1])),
        ("commented.jsonl", "# An export\n\n" + "\n".join(map(json.dumps, RECORDS))),
        ("pandas.csv", as_csv(repr)),
        ("floats.csv", as_csv("|".join).replace(",1\n", ",1.0\n")),
        ("semicolons.csv", as_csv("; ".join)),
    ],
    ids=lambda value: value[:16],
)
def test_every_form_gives_the_same_log(name, content, tmp_path):
    expected, _ = read(tmp_path / "clean.csv", as_csv("|".join))
    log, _ = read(tmp_path / name, content)
    assert_frame_equal(log.frame, expected.frame)
    assert log.frame["text"][0] == RECORDS[0]["reviewText"]
    assert categories_of(log) == categories_of(expected)
    assert ("B1", "fish, chips") in categories_of(log)


def test_spellings_of_a_category_are_one():
    spellings = ["Café Bar", "CAFE\u0301  BAR", "café\xa0bar", "Gym, Café Bar"]
    _, log, _ = logs.read(pl.DataFrame({"user": 1, "business": range(4), "categories": spellings}))
    assert categories_of(log) == [*((str(n), "café bar") for n in range(4)), ("3", "gym")]


def test_code_in_a_line_is_not_run(tmp_path):
    mark = tmp_path / "ran"
    code = f"{{'userID': 'U0', 'businessID': open({str(mark)!r}, 'w').name}}"
    log, table = read(tmp_path / "train.json", "\n".join([*map(python2, RECORDS), code]))
    assert not mark.exists()
    assert len(log) == len(RECORDS)
    assert table.dropped == {"unreadable: not a JSON object or a Python dictionary of at most 32 levels": (1, [13])}


def test_each_dropped_row_has_its_rule_and_the_counts_add_up(tmp_path):
    sound = [{"userID": f"U{n}", "businessID": "B0", "rating": 1 + n % 5, "date": "2020-01-02"} for n in range(60)]
    odd = [
        {"userID": "U0", "businessID": "B0", "rating": 4, "date": "2020-01-03"},  # Replaces line 1.
        {"userID": "U1", "businessID": "B0", "date": "2020-01-03"},  # Later, but the rated row is worth more.
        {"userID": "U2", "businessID": "B1"},
        {"userID": "U3"},
        {"businessID": "B1", "userID": None},
        {"userID": "U4", "businessID": "B1", "rating": 11},
        {"userID": "U5", "businessID": "B1", "rating": "great"},
    ]
    log, table = read(tmp_path / "r.jsonl", "\n".join([*map(json.dumps, sound + odd), "", '{"userID": "U', "[1]"]))
    assert table.dropped == {
        "repeats of a user's visit to a business": (2, [1, 62]),
        "with no business": (1, [64]),
        "with no user": (1, [65]),
        "with a rating outside 1 to 5": (1, [66]),
        "unreadable: bad rating, not a number": (1, [67]),
        "empty": (1, [68]),
        "unreadable: not a JSON object or a Python dictionary of at most 32 levels": (2, [69, 70]),
    }
    assert table.rows_read == 70 == len(log) + sum(count for count, _ in table.dropped.values())
    assert log.frame.filter(user=log.user_ids.row("U0"))["rating"].to_list() == [4]
    assert log.frame["rating"].null_count() == 1


@pytest.mark.parametrize(
    ("ratings", "given_scale", "scale", "dropped"),
    [
        ([3, 4, 5] * 20, None, (1, 5), 0),
        ([1, 3, 5] * 20 + [0, 99], None, (1, 5), 2),
        ([0, 3, 5] * 20, None, (0, 5), 0),
        ([1.5, 3, 5] * 20 + [0.5], None, (0.5, 5), 0),
        ([2, 7, 9] * 20, None, (1, 10), 0),
        ([20, 80] * 20, None, (0, 100), 0),
        ([0, 1] * 20, None, (0, 1), 0),
        ([-2, 0, 2] * 20, None, (-2, 2), 0),
        ([1, 3, 7] * 20, (1, 3), (1, 3), 20),
    ],
)
def test_rating_scale(ratings, given_scale, scale, dropped):
    frame = pl.DataFrame({"user": range(len(ratings)), "business": 1, "stars": pl.Series(ratings, dtype=pl.Float64)})
    _, log, _ = logs.read(frame, rating_scale=given_scale)
    assert (log.scale, len(log)) == (scale, len(ratings) - dropped)


@pytest.mark.parametrize("scale", [(5, 1), (3, 3), (1, float("nan")), (1, float("inf"))])
def test_a_scale_must_go_up(scale):
    with pytest.raises(InvalidArgumentError, match="--rating-scale"):
        logs.read(logs.visits([("U", "B")]), rating_scale=scale)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(RECORDS, indent=1), "save it as JSON Lines"),
        ('{"text": "' + "a" * MAX_LINE_CHARACTERS + '"}', "line 1 is longer than"),
        (json.dumps(dict.fromkeys(range(MAX_KEYS + 1))), "different keys"),
        ('{"who": 1, "where": 2}', "no user column .* its columns are who, where"),
        (python2(RECORDS[0]) + "\n{oops" * 3, "too much of"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_used_says_why(content, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read(tmp_path / "reviews.json", content)


@given(st.dictionaries(st.from_regex("[a-zL]{1,5}", fullmatch=True), st.text() | st.integers() | st.none()))
def test_a_record_reads_the_same_in_every_spelling(record):
    expected = {key: None if value is None else str(value) for key, value in record.items()}
    for spell in (json.dumps, repr, python2):
        assert parse_record(spell(record)) == expected


@given(st.text("{}[]()'\":,\\ uLb019.-+*xNone\0"))
def test_any_line_is_a_record_or_is_refused(line):
    record = parse_record("{" + line)
    assert record is None or all(isinstance(cell, str | None) for cell in record.values())


@pytest.mark.parametrize(
    "value", ["[" * 50_000, "[" * 32 + "]" * 32, "-" * 50_000 + "1", "9" * 9_000, "'" * 9_001], ids=range(5)
)
def test_deep_or_huge_values_are_refused(value):
    assert parse_record(f"{{'a': {value}}}") is None
