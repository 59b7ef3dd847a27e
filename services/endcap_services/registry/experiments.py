"""Stores experiments. Each function that takes a connection works inside the caller's transaction."""

import math
from typing import Any

from google.protobuf.json_format import MessageToDict
from sqlalchemy import Connection, Row

from endcap.v1 import experiments_pb2 as pb
from endcap.v1.experiments_pb2 import Experiment, ExperimentPlan
from endcap_services.errors import InvalidArgumentError, PreconditionError
from endcap_services.registry import history
from endcap_services.registry.clock import now
from endcap_services.registry.records import Change
from endcap_services.registry.schema import experiments

#: Below this many customers an arm, the intervals are too rough to name a winner.
FEWEST_CUSTOMERS = 30
_DEFAULTS = ExperimentPlan(
    kind=pb.EXPERIMENT_KIND_SPLIT,
    max_error_rate=0.02,
    max_latency_ms=1000,
    metric=pb.METRIC_REVENUE_PER_CUSTOMER,
    min_customers=1000,
)


def is_shadow(plan: ExperimentPlan) -> bool:
    return plan.kind == pb.EXPERIMENT_KIND_SHADOW


def completed(given: ExperimentPlan) -> ExperimentPlan:
    """The plan with its defaults filled in, once it is found sound."""
    plan = ExperimentPlan()
    plan.MergeFrom(_DEFAULTS)
    plan.MergeFrom(given)
    for field, sound, rule in (
        ("kind", plan.kind in pb.ExperimentKind.values(), "is not an ExperimentKind"),
        ("metric", plan.metric in pb.Metric.values(), "is not a Metric"),
        ("percent", 0 < plan.percent < 100 or (is_shadow(plan) and plan.percent == 100), "must be between 0 and 100"),
        ("max_error_rate", 0 <= plan.max_error_rate <= 1, "must be from 0 to 1"),
        ("max_latency_ms", 0 < plan.max_latency_ms < math.inf, "must be above 0"),
        ("min_customers", plan.min_customers >= FEWEST_CUSTOMERS, f"must be at least {FEWEST_CUSTOMERS}"),
    ):
        if not sound:
            raise InvalidArgumentError(f"plan.{field}", rule)
    return plan


def start(connection: Connection, name: str, control: int, treatment: int, plan: ExperimentPlan) -> Experiment:
    if name in running(connection):
        raise PreconditionError(f"{name} has an experiment running; end it with `endcap experiments stop {name}`")
    row = {"name": name, "control": control, "treatment": treatment, "started_at": now(connection)}
    connection.execute(experiments.insert(), row | {"plan": MessageToDict(plan, preserving_proto_field_name=True)})
    return running(connection)[name]


def stop(connection: Connection, name: str, change: Change, only_id: int | None = None) -> bool:
    """End the model's experiment, if one is running, and say whether one was."""
    experiment = running(connection).get(name)
    if experiment is None or only_id not in (None, experiment.id):
        return False
    ending = {"ended_at": now(connection), "end_reason": change.reason or f"stopped by {change.actor}"}
    connection.execute(experiments.update().where(experiments.c.id == experiment.id), ending)
    history.record(connection, name, history.Action.STOP_EXPERIMENT, change, int(experiment.treatment_version))
    return True


def running(connection: Connection) -> dict[str, Experiment]:
    """By model name."""
    rows = connection.execute(experiments.select().where(experiments.c.ended_at.is_(None)))
    return {row.name: _experiment(row) for row in rows}


def of_model(connection: Connection, name: str) -> list[Experiment]:
    """Newest first."""
    query = experiments.select().where(experiments.c.name == name).order_by(experiments.c.id.desc())
    return list(map(_experiment, connection.execute(query)))


def _experiment(row: Row[Any]) -> Experiment:
    return Experiment(
        id=row.id,
        name=row.name,
        control_version=str(row.control),
        treatment_version=str(row.treatment),
        plan=row.plan,
        start_time=row.started_at,
        end_time=row.ended_at,
        end_reason=row.end_reason,
    )
