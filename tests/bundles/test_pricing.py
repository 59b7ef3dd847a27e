from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from endcap.v1.bundles_pb2 import Pricing
from endcap_services.api import fields
from endcap_services.api.bundles.pricing import Terms
from endcap_services.predictors.money import NO_PRICE, SCALE, format_amount, format_minor_units

amounts = st.integers(0, 500 * SCALE)


def quote(prices, costs, **terms):
    known = [fields.decimal("cost", cost) if cost else NO_PRICE for cost in costs]
    return Terms.parse(Pricing(**terms)).quote([fields.decimal("price", price) for price in prices], known)


@pytest.mark.parametrize(
    ("prices", "costs", "terms", "discounts", "limited"),
    [
        (["0.10"] * 3, [""] * 3, {"discount_percent": "33.3333"}, [4, 3, 3], False),
        (["10", "10"], ["5", "5"], {"discount_percent": "10"}, [100, 100], False),
        (["10", "10"], ["9", "8"], {"discount_percent": "50", "min_margin_percent": "10"}, [10, 120], True),
        (["10", "10"], ["10", "2"], {"discount_percent": "10"}, [0, 200], False),
        (["10", "10"], ["10", ""], {"discount_percent": "10"}, [0, 100], True),
        (["10"], ["12"], {"discount_percent": "10"}, [0], True),
        (["980", "1250"], ["", ""], {"discount_percent": "5", "decimals": 0}, [49, 63], False),
        (["0", "0"], ["", ""], {"discount_percent": "100"}, [0, 0], False),
    ],
)
def test_by_hand(prices, costs, terms, discounts, limited):
    assert quote(prices, costs, **terms)[1:] == (discounts, limited)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(amounts, amounts | st.just(NO_PRICE)), min_size=1, max_size=8),
    st.builds(Terms, st.integers(0, 100 * SCALE), st.integers(0, 50 * SCALE), st.integers(0, 4)),
)
def test_a_discount_is_exact_and_never_eats_the_margin(lines, terms):
    prices, discounts, limited = terms.quote(*zip(*lines, strict=True))
    wanted = (Decimal(sum(prices) * terms.discount) / SCALE / 100).quantize(1, ROUND_HALF_UP)
    assert sum(discounts) < wanted if limited else sum(discounts) == wanted

    markup = (1 + Fraction(terms.margin, 100 * SCALE)) * Fraction(10**terms.decimals, SCALE)
    floors = [max(cost, 0) * markup for _, cost in lines]
    assert not any(discounts) or sum(prices) - sum(discounts) >= sum(floors)
    for price, discount, floor in zip(prices, discounts, floors, strict=True):
        assert discount == 0 or 0 < discount <= price - floor


@given(st.integers(0, 10**12 * SCALE), st.integers(0, 4))
def test_amounts_survive_being_text(amount, decimals):
    assert fields.decimal("price", format_amount(amount)) == amount
    assert Decimal(format_minor_units(amount, decimals)) == Decimal(amount).scaleb(-decimals)
