"""Quotation marks in delimited text."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap_training.data.delimited import read_delimited
from endcap_training.data.quoting import Quoting
from endcap_training.data.sheet import LINE

HEADERS = ["a", "b", "c"]


def rows_of(text):
    """Each line is a block of its own, so a cell with a line break spans blocks."""
    sheet = read_delimited("a,b,c\n", iter(io.StringIO(text)), len)
    return [row for part in sheet.parts(HEADERS) for row in part.select(HEADERS).fill_null("").rows()]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('12" RULER', '12" RULER'),
        ('RULER 12"', 'RULER 12"'),
        ('"Best" mug', '"Best" mug'),
        ('"12"" RULER, red"', '12" RULER, red'),
        ('"12" RULER"', '12" RULER'),
        ('"12\\" RULER"', '12" RULER'),
        ('"never closed', '"never closed'),
        (' "padded, twice" ', "padded, twice"),
        ('"two\nlines"', "two\nlines"),
    ],
)
def test_a_mark_never_takes_in_the_rows_after_it(cell, text):
    assert rows_of(f'1,{cell},x\n2,{cell},y\n3,"q",z\n') == [("1", text, "x"), ("2", text, "y"), ("3", "q", "z")]


def test_an_opening_mark_is_not_closed_by_inches_further_down():
    text = '1,"cut short,x\n' + "2,mug,x\n" * 3 + '3,ruler 12",x\n'
    assert [row[1] for row in rows_of(text)] == ['"cut short', "mug", "mug", "mug", 'ruler 12"']


def test_text_that_starts_like_a_compressed_file_is_text():
    assert rows_of("x^2,b,c\n") == [("x^2", "b", "c")]


@given(st.lists(st.tuples(*[st.text('a,"\n é', max_size=5)] * 3), max_size=4), st.sampled_from([0, csv.QUOTE_ALL]))
def test_what_a_csv_writer_wrote_is_read_back(rows, quoting):
    csv.writer(text := io.StringIO(), lineterminator="\n", quoting=quoting).writerows(rows)
    assert rows_of(text.getvalue()) == rows


@given(st.text('a,"\n \\'))
def test_any_text_becomes_rows_that_two_parsers_agree_on(text):
    text += "\n"
    strict = "".join(Quoting(",", 3).strict([text]))
    expected = [tuple([*row, "", "", ""][:3]) for row in csv.reader(io.StringIO(strict), strict=True)]
    parts = list(read_delimited("a,b,c\n", iter([text]), len).parts(HEADERS))
    assert [row for part in parts for row in part.select(HEADERS).fill_null("").rows()] == expected
    assert parts[-1][LINE][-1] == len(expected) + 1
