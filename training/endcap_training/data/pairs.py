"""Pairs files, where one column joins a user and a business with a hyphen, as in `U7-B101`."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from endcap_services.errors import DataError
from endcap_services.predictors.ids import UNKNOWN, IdIndex, canonical_id
from endcap_training.data.roles import Kind, Role
from endcap_training.data.sheet import FAULT, Sheet

PAIR = Role("pair", Kind.TEXT, "userID-businessID", required=False)
_HEADER = re.compile(r"(?i)(user[_ ]?id) ?[- ] ?(business[_ ]?id)")


def with_halves(sheet: Sheet, *, loosely: bool) -> Sheet:
    """Adds a column for each half. `loosely` lets ids hold hyphens, and leaves it to `part_pairs` to part them."""
    header = next(filter(None, map(_HEADER.fullmatch, sheet.headers)), None)
    if not header or set(header.groups()) & set(sheet.headers):
        return sheet
    pair, pattern = pl.col(header[0]), r"^(.+?)-(.+)$" if loosely else r"^([^-]*)-([^-]*)$"
    halves = {header[group]: pair.str.extract(pattern, group) for group in (1, 2)}
    problem = "not two ids joined by a hyphen" if loosely else "not two ids joined by one hyphen; give each a column"
    fault = pl.when(~pair.str.contains(pattern + r"|^\s*$")).then(pl.lit(problem))

    def parts(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        for frame in sheet.parts(list(dict.fromkeys([header[0], *(name for name in wanted if name not in halves)]))):
            yield frame.with_columns(pl.coalesce(FAULT, fault), **halves)

    return sheet._replace(headers=[*sheet.headers, *halves], parts=parts)


def part_pairs(questions: pl.DataFrame, users: IdIndex, businesses: IdIndex) -> tuple[list[str], list[str]]:
    """The users and the businesses. A pair with several hyphens is parted where that gives the most known ids."""
    user_ids, business_ids = questions["user"].to_list(), questions["business"].to_list()
    for row in (questions[PAIR.name].str.count_matches("-", literal=True) > 1).arg_true():
        pair = questions[PAIR.name][row]
        ways = [(canonical_id(pair[:at]), canonical_id(pair[at + 1 :])) for at, mark in enumerate(pair) if mark == "-"]
        known = [(users.row(user) != UNKNOWN) + (businesses.row(business) != UNKNOWN) for user, business in ways]
        # With no known id, every way has the same answer.
        if max(known) and known.count(max(known)) > 1:
            raise DataError(f"the pair {pair!r} can be parted at more than one hyphen; give each id a column")
        user_ids[row], business_ids[row] = ways[known.index(max(known))]
    return user_ids, business_ids
