"""Experiments, and their results in plain words."""

from starlette.responses import Response

from endcap.v1 import experiments_pb2 as pb
from endcap_services.console.rendering import page
from endcap_services.console.visit import Visit
from endcap_services.errors import NotFoundError
from endcap_services.families import FAMILIES
from endcap_services.impact.reports import experiment_report
from endcap_services.impact.statistics import METRIC_NAMES, in_words

_TONES = {pb.VERDICT_TREATMENT_WINS: "green", pb.VERDICT_CONTROL_WINS: "orange", pb.VERDICT_SPLIT_MISMATCH: "red"}
_MEANINGS = {
    pb.METRIC_REVENUE_PER_CUSTOMER: "All that a customer spent after first seeing a recommendation, on average",
    pb.METRIC_CONVERSION: "The share of customers who then bought anything",
    pb.METRIC_ATTACH_RATE: "The share of recommendations that led to a purchase",
}


def listing(visit: Visit) -> Response:
    found = [experiment for name in FAMILIES for experiment in visit.registry.experiments(name)]
    found.sort(key=lambda experiment: (experiment.HasField("end_time"), -experiment.id))
    return page("experiments.html", experiments=found)


def results(visit: Visit, name: str, number: str) -> Response:
    experiment = next((found for found in visit.registry.experiments(name) if str(found.id) == number), None)
    if experiment is None:
        raise NotFoundError(f"{name} has no experiment {number[:40]!r}")
    report = experiment_report(visit.registry.database, name, experiment.id)
    return page(
        "experiment.html",
        experiment=report.experiment,
        report=report,
        tone=_TONES.get(report.verdict, "blue"),
        has_won=report.verdict == pb.VERDICT_TREATMENT_WINS,
        metric_names=METRIC_NAMES,
        meanings=_MEANINGS,
        in_words=in_words,
    )
