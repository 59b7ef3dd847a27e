"""Prices a bundle in whole minor units, such as cents, so that its parts always add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api import fields
from endcap_services.errors import InvalidArgumentError
from endcap_services.predictors.money import NO_PRICE, PLACES, SCALE, to_minor_units

_WHOLE = 100 * SCALE
MAX_MARGIN_PERCENT = 10_000


class Quote(NamedTuple):
    """For each line, in minor units."""

    prices: list[int]
    discounts: list[int]
    limited_by_margin: bool


@dataclass(frozen=True)
class Terms:
    #: Both in ten-thousandths of a percent.
    discount: int = 0
    margin: int = 0
    decimals: int = 2

    @classmethod
    def parse(cls, message: pb.Pricing) -> "Terms":
        if not 0 <= message.decimals <= PLACES:
            raise InvalidArgumentError("pricing.decimals", f"must be from 0 to {PLACES}")
        return cls(
            fields.decimal("pricing.discount_percent", message.discount_percent or "0", most=100),
            fields.decimal("pricing.min_margin_percent", message.min_margin_percent or "0", most=MAX_MARGIN_PERCENT),
            message.decimals if message.HasField("decimals") else cls.decimals,
        )

    def quote(self, amounts: Sequence[int], costs: Sequence[int]) -> Quote:
        """Price lines whose prices and costs are in ten-thousandths. A cost may be NO_PRICE."""
        prices = [to_minor_units(amount, self.decimals) for amount in amounts]
        if not self.discount:
            return Quote(prices, [0] * len(prices), False)
        wanted = (sum(prices) * self.discount + _WHOLE // 2) // _WHOLE
        room = [self._room(price, cost) for price, cost in zip(prices, costs, strict=True)]
        granted = min(wanted, max(sum(room), 0))
        limits = [max(spare, 0) for spare in room]
        discounts = _share(granted, prices)
        if any(discount > limit for discount, limit in zip(discounts, limits, strict=True)):
            discounts = _share(granted, limits)
        return Quote(prices, discounts, granted < wanted)

    def _room(self, price: int, cost: int) -> int:
        """How much can come off a line. One of unknown cost gives its own discount, and does not pay for others'."""
        if cost == NO_PRICE:
            return _divide_up(price * self.discount, _WHOLE)
        return price - _divide_up(cost * (_WHOLE + self.margin), _WHOLE * 10 ** (PLACES - self.decimals))


USUAL_TERMS = Terms()


def _share(total: int, weights: Sequence[int]) -> list[int]:
    """Split `total` in proportion to `weights`. The units left over go to the largest remainders."""
    parts = [divmod(total * weight, sum(weights) or 1) for weight in weights]
    shares = [whole for whole, _ in parts]
    for line in sorted(range(len(parts)), key=lambda line: -parts[line][1])[: total - sum(shares)]:
        shares[line] += 1
    return shares


def _divide_up(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
