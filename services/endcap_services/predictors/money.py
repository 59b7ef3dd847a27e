"""Amounts of money as whole ten-thousandths of the currency's unit, so that sums are exact."""

from functools import lru_cache

PLACES = 4
SCALE: int = 10**PLACES
NO_PRICE = -1


def to_minor_units(amount: int, decimals: int) -> int:
    """Round half up to cents, or to whatever a currency with `decimals` places has."""
    step: int = 10 ** (PLACES - decimals)
    return (amount + step // 2) // step


@lru_cache(maxsize=8192)  # A shop has few distinct prices.
def format_minor_units(units: int, decimals: int) -> str:
    digits = str(units).zfill(decimals + 1)
    return f"{digits[:-decimals]}.{digits[-decimals:]}" if decimals else digits


def format_amount(amount: int) -> str:
    """Exactly, with two places unless it needs more. Empty for NO_PRICE."""
    if amount == NO_PRICE:
        return ""
    return format_minor_units(amount, PLACES).removesuffix("0").removesuffix("0")
