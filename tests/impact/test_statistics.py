import numpy as np
import pytest

from endcap.v1 import experiments_pb2 as pb
from endcap_services.impact.events import CUSTOMER
from endcap_services.impact.statistics import METRIC_NAMES, compare_arms
from endcap_services.registry.experiments import completed

WINS = (pb.VERDICT_TREATMENT_WINS, pb.VERDICT_CONTROL_WINS)


def synthetic_customers(rng, count=3000, share=0.5, lift=1.0):
    """Customers differ widely in how often they look and buy, so their events are far from independent."""
    customers = np.zeros(count, CUSTOMER)
    customers["arm"] = rng.random(count) < share
    customers["shown"] = rng.geometric(0.2, count)
    keenness = (rng.beta(0.3, 6, count) * np.where(customers["arm"], lift, 1)).clip(0, 1)
    customers["attached"] = rng.binomial(customers["shown"].astype(int), keenness)
    orders = customers["attached"] + (rng.random(count) < 0.05)
    customers["bought"], customers["revenue"] = orders > 0, orders * rng.lognormal(3, 0.7, count)
    return customers


def verdicts(runs, metric, share=0.5, **shop):
    rng, plan = (
        np.random.default_rng(0),
        completed(pb.ExperimentPlan(percent=100 * share, metric=metric, min_customers=500)),
    )
    return [compare_arms(synthetic_customers(rng, share=share, **shop), plan).verdict for _ in range(runs)]


@pytest.mark.parametrize("metric", METRIC_NAMES)
@pytest.mark.parametrize("share", [0.5, 0.2])
def test_an_a_a_test_names_a_winner_about_one_time_in_twenty(metric, share):
    assert 0.03 <= np.isin(verdicts(600, metric, share), WINS).mean() <= 0.075


@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_a_planted_lift_is_found(metric):
    assert verdicts(40, metric, count=20_000, lift=1.3).count(pb.VERDICT_TREATMENT_WINS) >= 36
    assert verdicts(10, metric, count=20_000, lift=0.6) == [pb.VERDICT_CONTROL_WINS] * 10


def test_few_customers_are_too_early_however_large_the_lift():
    assert set(verdicts(10, pb.METRIC_CONVERSION, count=400, lift=5)) == {pb.VERDICT_TOO_EARLY}


def test_lost_feedback_in_one_arm_is_a_mismatch():
    customers = synthetic_customers(np.random.default_rng(0), 10_000, share=0.46)
    report = compare_arms(customers, completed(pb.ExperimentPlan(percent=50)))
    assert report.verdict == pb.VERDICT_SPLIT_MISMATCH
    assert "should have 50%" in report.summary
