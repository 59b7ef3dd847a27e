"""Compares an experiment's two arms. Each customer is one observation, however many events they have."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap.v1 import experiments_pb2 as pb
from endcap_services.impact.events import MIXED
from endcap_services.registry.traffic import CONTROL, TREATMENT

Z_95 = 1.959964
SPLIT_MISMATCH = 0.001
#: With fewer buyers than this in the two arms together, the intervals do not hold.
MIN_BUYERS = 20
METRIC_NAMES = {
    pb.METRIC_REVENUE_PER_CUSTOMER: "revenue per customer",
    pb.METRIC_CONVERSION: "conversion",
    pb.METRIC_ATTACH_RATE: "attach rate",
}


class _Figure(NamedTuple):
    value: float
    variance: float

    def estimate(self, lowest: float = -math.inf, highest: float = math.inf) -> pb.Estimate:
        reach = Z_95 * math.sqrt(self.variance)
        return pb.Estimate(value=self.value, low=max(self.value - reach, lowest), high=min(self.value + reach, highest))


def compare_arms(customers: NDArray[Any], plan: pb.ExperimentPlan) -> pb.ExperimentReport:
    """A report that has only the fields about customers. `customers` is from `customers_in`."""
    arms = [customers[customers["arm"] == arm] for arm in (CONTROL, TREATMENT)]
    control, treatment = map(len, arms)
    report = pb.ExperimentReport(
        control_customers=control,
        treatment_customers=treatment,
        mixed_customers=int((customers["arm"] == MIXED).sum()),
        split_p_value=_split_p_value(control, treatment, plan.percent / 100),
    )
    for metric in METRIC_NAMES if min(control, treatment) > 1 else ():
        old, new = (_figure(arm, metric) for arm in arms)
        highest = math.inf if metric == pb.METRIC_REVENUE_PER_CUSTOMER else 1
        difference = _Figure(new.value - old.value, new.variance + old.variance).estimate()
        report.metrics.add(
            metric=metric, control=old.estimate(0, highest), treatment=new.estimate(0, highest), difference=difference
        )
    report.verdict, report.summary = _verdict(report, plan, int(sum(arm["bought"].sum() for arm in arms)))
    return report


def in_words(metric: int, value: float, sign: str = "") -> str:
    return f"{value:{sign},.2f}" if metric == pb.METRIC_REVENUE_PER_CUSTOMER else f"{value:{sign}.2%}"


def _figure(arm: NDArray[Any], metric: int) -> _Figure:
    """A ratio of two sums over customers, with its variance by the delta method. A mean is a ratio over ones."""
    ones = np.ones(len(arm))
    top, bottom = {
        pb.METRIC_REVENUE_PER_CUSTOMER: (arm["revenue"], ones),
        pb.METRIC_CONVERSION: (arm["bought"], ones),
        pb.METRIC_ATTACH_RATE: (arm["attached"], arm["shown"]),
    }[pb.Metric.ValueType(metric)]
    ratio = top.sum() / bottom.sum()
    return _Figure(float(ratio), float((top - ratio * bottom).var(ddof=1) / len(arm) / bottom.mean() ** 2))


def _split_p_value(control: int, treatment: int, share: float) -> float:
    from scipy.stats import binomtest  # Slow to import, and a server seldom needs it.

    return float(binomtest(treatment, control + treatment, share).pvalue) if control + treatment else 1.0


def _verdict(report: pb.ExperimentReport, plan: pb.ExperimentPlan, buyers: int) -> tuple["pb.Verdict.ValueType", str]:
    control, treatment = report.control_customers, report.treatment_customers
    if report.split_p_value < SPLIT_MISMATCH:
        return pb.VERDICT_SPLIT_MISMATCH, (
            f"Do not trust these figures. The version on trial should have {plan.percent:g}% of the customers, and has "
            f"{treatment / (control + treatment):.1%}. Check that every impression is reported, for both versions."
        )
    if min(control, treatment) < plan.min_customers or buyers < MIN_BUYERS:
        return pb.VERDICT_TOO_EARLY, (
            f"Too early to tell. The arms have {control:,} and {treatment:,} customers, and {buyers:,} have bought; "
            f"the plan needs {plan.min_customers:,} in each, and {MIN_BUYERS} buyers."
        )
    change = next(found.difference for found in report.metrics if found.metric == plan.metric)
    value, low, high = (in_words(plan.metric, figure, "+") for figure in (change.value, change.low, change.high))
    effect = f"The version on trial changed {METRIC_NAMES[plan.metric]} by {value} (95% interval {low} to {high})."
    if change.low > 0:
        return pb.VERDICT_TREATMENT_WINS, f"The version on trial wins. {effect}"
    if change.high < 0:
        return pb.VERDICT_CONTROL_WINS, f"Production wins. {effect}"
    return pb.VERDICT_NO_DIFFERENCE, f"No clear difference. {effect}"
