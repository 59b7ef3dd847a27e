"""Checks on request fields, and the limits that they enforce. Each error names its field."""

import re
from collections.abc import Callable, Sequence, Sized
from datetime import UTC, date, datetime
from typing import TypeVar

from google.protobuf.message import Message

from endcap_services.errors import InvalidArgumentError
from endcap_services.predictors.ids import CONTROL_CHARACTER, MAX_ID_BYTES, canonical_id
from endcap_services.predictors.money import PLACES, SCALE

Part = TypeVar("Part")
Result = TypeVar("Result")

MAX_AMOUNT = 10**12
MAX_BATCH = 10_000
MAX_CART = 500
MAX_RESULTS = 100
MAX_TEXT_CHARACTERS = 20_000

_control_character = re.compile(CONTROL_CHARACTER)
_decimal = re.compile(rf"([0-9]{{1,15}})(?:\.([0-9]{{1,{PLACES}}})0*)?")
#: Most ids are canonical and valid on sight, which matters in a batch of thousands.
_is_plain = re.compile(rf"[0-9A-Za-z_-]{{1,{MAX_ID_BYTES}}}").fullmatch


def optional_id(field: str, value: str) -> str:
    """The id in its canonical form, which may be empty."""
    if not value or _is_plain(value):
        return value
    value = canonical_id(value)
    if len(value.encode()) > MAX_ID_BYTES:
        raise InvalidArgumentError(field, f"is longer than {MAX_ID_BYTES} bytes")
    if not value.isprintable() and _control_character.search(value):
        raise InvalidArgumentError(field, "holds a control character")
    return value


def required_id(field: str, value: str) -> str:
    value = optional_id(field, value)
    if not value:
        raise InvalidArgumentError(field, "is required")
    return value


def id_list(field: str, values: Sequence[str], most: int, *, least: int = 1) -> list[str]:
    check_length(field, values, most, least=least)
    return id_column(field + "[{}]", values[:]) if values else []


def id_column(field: str, values: Sequence[str]) -> list[str]:
    """Required ids. `field` has a `{}` for the position, as in `pairs[{}].shop_id`."""
    return [value if _is_plain(value) else required_id(field.format(n), value) for n, value in enumerate(values)]


def check_length(field: str, values: Sized, most: int, *, least: int = 1) -> None:
    if len(values) < least:
        raise InvalidArgumentError(field, "is required")
    if len(values) > most:
        raise InvalidArgumentError(field, f"has {len(values):,} entries, and the limit is {most:,}")


def count(field: str, value: int, *, default: int, most: int = MAX_RESULTS) -> int:
    """A number of results, where zero means `default`."""
    if not 0 <= value <= most:
        raise InvalidArgumentError(field, f"must be from 0 to {most:,}, not {value:,}")
    return value or default


def text(field: str, value: str, *, required: bool = False) -> str:
    if len(value) > MAX_TEXT_CHARACTERS:
        raise InvalidArgumentError(field, f"is longer than {MAX_TEXT_CHARACTERS:,} characters")
    if required and not value.strip():
        raise InvalidArgumentError(field, "is required")
    return value.strip()


def decimal(field: str, value: str, *, most: int = MAX_AMOUNT) -> int:
    """A decimal string such as "12.50", in ten-thousandths."""
    match = _decimal.fullmatch(value.strip())
    amount = int(match[1] + (match[2] or "").ljust(PLACES, "0")) if match else -1
    if not 0 <= amount <= most * SCALE:
        problem = f"must be a decimal from 0 to {most:,} with at most {PLACES} places, not {value[:40]!r}"
        raise InvalidArgumentError(field, problem)
    return amount


def each(field: str, parts: Sequence[Part], handle: Callable[[Part], Result], most: int) -> list[Result]:
    """Handle each message of a required, repeated field. An error says which one was at fault."""
    check_length(field, parts, most)
    results: list[Result] = []
    try:
        for part in parts:
            if getattr(part, "model_version", ""):
                raise InvalidArgumentError("model_version", "belongs on the batch, which one version answers")
            results.append(handle(part))
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{field}[{len(results)}].{error.field}", error.problem) from None
    return results


def optional_date(field: str, value: str) -> date | None:
    try:
        return date.fromisoformat(value) if value else None
    except ValueError:
        raise InvalidArgumentError(field, f"must be a date as YYYY-MM-DD, not {value[:40]!r}") from None


def optional_time(message: Message, field: str) -> datetime | None:
    """A Timestamp field, in UTC."""
    try:
        return getattr(message, field).ToDatetime(UTC) if message.HasField(field) else None
    except ValueError:
        raise InvalidArgumentError(field, "is not a valid time") from None


def serial_number(text: str) -> int | None:
    """A version's or a history entry's number, if the text is one that a database can hold."""
    return int(text) if text.isdecimal() and len(text) < 10 else None
