import copy
from dataclasses import replace

import polars as pl
import pytest

from endcap.v1.versions_pb2 import GATE_OUTCOME_FAILED, GATE_OUTCOME_FORCED, GATE_OUTCOME_PASSED, GATE_OUTCOME_WAIVED
from endcap_services.errors import RefusedError
from endcap_services.predictors.manifest import Score
from endcap_services.registry.backup import back_up
from endcap_services.registry.gates import Overrides, run_gates
from endcap_services.registry.registry import Registry
from endcap_training.bundles.trainer import BundleTrainer
from endcap_training.data.synthetic.orders import orders
from endcap_training.data.synthetic.products import products
from endcap_training.pipeline import train
from endcap_training.prices.trainer import PriceTrainer
from tests.support.registries import promote, register_copy

OTHER_DATA = {"data_fingerprint": "other"}


def hit_rate(value, baseline=0.1):
    return Score("hit rate", value, "popularity", baseline, standard_error=0.01)


def failures(results):
    return {result.gate: result.detail for result in results if result.outcome == GATE_OUTCOME_FAILED}


@pytest.fixture(scope="module")
def gates(trained):
    """`gates(...)` runs them on the demo model, with those changes to its manifest, against itself with a 0.4 score."""
    registry = Registry(trained("bundles"))
    version = registry.get("bundles")
    manifest = replace(version.manifest, scores=[hit_rate(0.4)])

    def run(scale=None, **changes):
        inputs = copy.deepcopy(manifest.inputs)
        for path, factor in (scale or {}).items():
            *outer, last = path.split(".")
            part = inputs[-1]
            for key in outer:
                part = part[key]
            part[last] = type(part[last])(part[last] * factor)
        new = replace(version, manifest=replace(manifest, inputs=inputs, **changes))
        return failures(run_gates(registry, new, replace(version, manifest=manifest), Overrides()))

    return run


@pytest.mark.parametrize(
    ("changes", "failed"),
    [
        ({}, set()),
        ({"scores": [hit_rate(0.385)]}, set()),
        ({"scores": [hit_rate(0.37)]}, {"production"}),
        ({"scores": [hit_rate(0.09)]}, {"baseline", "production"}),
        # A harder period is no reason to refuse, but a lead that has collapsed is.
        ({"scores": [hit_rate(0.25, 0.08)], **OTHER_DATA}, set()),
        ({"scores": [hit_rate(0.12, 0.11)], **OTHER_DATA}, {"production"}),
        ({"scale": {"rows_kept": 0.4, "rows_read": 0.4}}, {"size"}),
        ({"scale": {"profile.distinct.customer": 0}}, {"size"}),
        ({"scale": {"rows_kept": 10, "rows_read": 10, "profile.latest_week_rows": 1.5}}, set()),
        ({"scale": {"rows_read": 1.5}}, {"shift"}),
        ({"scale": {"profile.means.price": 100}}, {"shift"}),
        ({"scale": {"profile.latest_week_rows": 4}}, {"shift"}),
        ({"scale": {"profile.latest_week_rows": 0.2}}, {"shift"}),
    ],
)
def test_which_gates_fail(gates, changes, failed):
    assert gates(**changes).keys() == failed


def test_refusals_waivers_and_force_are_all_recorded(home):
    inputs = copy.deepcopy(Registry(home).get("bundles").manifest.inputs)
    inputs[-1]["profile"]["latest_week_rows"] *= 4
    register_copy(
        home, "bundles", inputs=inputs, scores=[Score("error", 2.0, "last month", 1.0, higher_is_better=False)]
    )
    with pytest.raises(RefusedError, match=r"error is 2\.0000, against 1\.0000.* rows in the latest week"):
        promote(home, 4)
    with pytest.raises(RefusedError, match="add --waive baseline or --force"):
        promote(home, 4, waive=["shift"])
    promote(home, 4, waive=["shift"], force=True)
    promoted, *refused, _ = Registry(home).history("bundles")[0].values()
    assert [entry.action for entry in refused] == ["refuse", "refuse"]
    outcomes = {result.gate: result.outcome for result in promoted.gates if result.outcome != GATE_OUTCOME_PASSED}
    assert outcomes == {"baseline": GATE_OUTCOME_FORCED, "shift": GATE_OUTCOME_WAIVED}


def test_a_worse_recipe_on_newer_data_is_caught_on_its_own_split(tmp_path):
    lines, file = orders(baskets=900), tmp_path / "orders.csv"
    lines.head(len(lines) * 9 // 10).write_csv(file)
    train(BundleTrainer(transactions=file, method="ease", trials=1), tmp_path)
    lines.write_csv(file)
    worse = train(BundleTrainer(transactions=file, method="content", trials=1), tmp_path)
    fresher = train(BundleTrainer(transactions=file, method="ease", trials=1), tmp_path)

    assert (worse.manifest.rival_score, fresher.manifest.rival_score) == (fresher.manifest.scores[0], None)
    with pytest.raises(RefusedError, match="for production's recipe on the same held-out rows"):
        promote(tmp_path, worse.number)
    assert promote(tmp_path, fresher.number)[0].number == 3


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        (lambda ids: "SKU-" + ids, "knows the ids in 0% of a sample"),
        (lambda ids: ids.shuffle(0), "are also production's"),
    ],
)
def test_ids_in_another_form_or_mixed_up_are_a_shift(home, tmp_path, rename, message):
    ids = products()["item_id"]
    orders().with_columns(pl.col("item_id").replace(ids, rename(ids))).write_csv(tmp_path / "orders.csv")
    train(BundleTrainer(transactions=tmp_path / "orders.csv", **Registry(home).get("bundles").manifest.recipe), home)
    with pytest.raises(RefusedError, match=message):
        promote(home, 4)


def test_prices_in_cents_are_a_shift(trained, tmp_path):
    back_up(Registry(trained("prices")), tmp_path / "home")
    products().select("item_id", "name", pl.col("price") * 100).write_csv(tmp_path / "list.csv")
    train(PriceTrainer(transactions=tmp_path / "list.csv"), tmp_path / "home")
    with pytest.raises(RefusedError, match="Gate shift: mean price"):
        promote(tmp_path / "home", 2, "prices")
