"""An experiment in words, for the terminal and the console alike."""

from endcap.v1.experiments_pb2 import Experiment
from endcap_services.registry.experiments import is_shadow


def plan_in_words(experiment: Experiment) -> str:
    share = ("in shadow on {:g}% of requests" if is_shadow(experiment.plan) else "for {:g}% of customers").format(
        experiment.plan.percent
    )
    return f"Version {experiment.treatment_version} {share}, against version {experiment.control_version}"


def period_in_words(experiment: Experiment) -> str:
    start, end = (f"{time.ToDatetime():%Y-%m-%d %H:%M} UTC" for time in (experiment.start_time, experiment.end_time))
    if experiment.HasField("end_time"):
        return f"Ran from {start} to {end}: {experiment.end_reason}"
    return f"Running since {start}"
