"""Which items and shops count as being traded."""

import numpy as np
import pytest

from endcap_services.predictors.forecast.predictor import Status
from endcap_training.forecast.assortment import item_statuses, open_shops, sale_probabilities
from tests.forecast.shops import history_of, month, monthly, rows


@pytest.mark.parametrize(
    ("record", "status"),
    [
        pytest.param([50] * 14, Status.ON_SALE, id="steady"),
        pytest.param([50] * 13 + [0], Status.DISCONTINUED, id="a good seller stops"),
        pytest.param([1] * 10 + [0] * 4, Status.ON_SALE, id="a slow seller pauses"),
        pytest.param([1] * 8 + [0] * 6, Status.DISCONTINUED, id="half a year of silence"),
        pytest.param([1] * 12 + [90, 0], Status.ON_SALE, id="one big order"),
        pytest.param([40, 0, 60, 80] + [0] * 10, Status.ON_SALE, id="its season is coming"),
        pytest.param([40, 40, 60, 80] + [0] * 10, Status.DISCONTINUED, id="it only sold last year"),
        pytest.param([50] * 12 + [None] * 2, Status.ON_SALE, id="out of stock"),
        pytest.param([50] * 7 + [None] * 7, Status.DISCONTINUED, id="never restocked"),
    ],
)
def test_an_items_record_gives_its_status(tmp_path, record, status):
    lines = [(month(now), "s", "i", units or 0, units is None) for now, units in enumerate(record) if units != 0]
    lines += [(month(now), "s", "other", 1, False) for now in range(len(record))]
    assert item_statuses(history_of(tmp_path, sales=rows(*lines, extra=["out_of_stock"])))[0] == status


@pytest.mark.parametrize(
    ("record", "is_open"),
    [
        pytest.param("11111111", True, id="always"),
        pytest.param("11111110", True, id="its upload is late"),
        pytest.param("11111100", False, id="closed"),
        pytest.param("00000001", True, id="just opened"),
        pytest.param("11111101", True, id="shut for a month"),
        pytest.param("11000011", True, id="reopened"),
        pytest.param("01001001", False, id="now and then"),
    ],
)
def test_a_shops_record_says_whether_it_is_open(tmp_path, record, is_open):
    units = np.array([[[int(traded)], [1]] for traded in record])
    assert open_shops(history_of(tmp_path, sales=monthly(units))).tolist() == [is_open, True]


def test_sale_probabilities_tell_steady_items_from_rare_ones(tmp_path):
    chance = np.repeat([1, 0.3], 200)
    units = np.random.default_rng(0).random((30, 1, 400)) < chance
    history = history_of(tmp_path, sales=monthly(units))
    found = sale_probabilities(history)[0, history.catalogue.items.rows([f"i{item}" for item in range(400)])]
    assert found[:200].min() > 0.95
    assert found[200:].mean() == pytest.approx(0.3, abs=0.05)
