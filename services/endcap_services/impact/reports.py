"""Puts an experiment's report together."""

from endcap.v1.experiments_pb2 import ExperimentReport
from endcap_services.errors import NotFoundError
from endcap_services.impact.events import customers_in
from endcap_services.impact.statistics import compare_arms
from endcap_services.registry import experiments
from endcap_services.registry.database import Database
from endcap_services.registry.registry import known_name
from endcap_services.registry.traffic import traffic_report


def experiment_report(database: Database, name: str, experiment_id: int = 0) -> ExperimentReport:
    """Zero means the model's latest experiment."""
    with database.reading(patient=True) as connection:
        found = [e for e in experiments.of_model(connection, known_name(name)) if experiment_id in (0, e.id)]
        if not found:
            raise NotFoundError(f"experiment_id: {name} has no experiment {experiment_id or 'yet'}")
        experiment = found[0]
        report, customers = traffic_report(connection, experiment.id), customers_in(connection, experiment)
    report.experiment.CopyFrom(experiment)
    if experiments.is_shadow(experiment.plan):
        calls = report.treatment_traffic.calls
        report.summary = f"Over {calls:,} requests, the two versions' answers differed by {report.disagreement:.1%}."
    else:
        report.MergeFrom(compare_arms(customers, experiment.plan))
    return report
