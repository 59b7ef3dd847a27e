"""The checks that a version must pass before customers see it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from endcap.v1 import versions_pb2 as pb
from endcap.v1.registry_pb2 import CompareVersionsResponse
from endcap_services.api.agreement import compare_answers
from endcap_services.api.base import ModelApi
from endcap_services.errors import ArtifactError, InvalidArgumentError, RefusedError
from endcap_services.predictors.manifest import Manifest, Score
from endcap_services.registry import QUALITY_GATES
from endcap_services.registry.records import Version
from endcap_services.registry.registry import Registry

#: Noise is this many standard errors.
NOISE = 2
#: On other data, a version must keep this share of production's lead over the naive baseline.
MIN_LEAD_KEPT = 0.25
#: It must have this share of production's rows, and of its distinct ids of each kind.
MIN_SIZE = 0.5
#: The factor by which an average, or the latest week's rows, may differ from production's.
MAX_SHIFT = 2.5
#: A week with fewer rows varies that much by chance.
MIN_WEEK_ROWS = 100
MAX_MORE_DROPPED = 0.2
#: It must know this share of production's ids, and its numbers must correlate with production's this well.
MIN_KNOWN, MIN_CORRELATION = 0.5, 0.3
#: By the same recipe, its lists must share this much with production's. Less means that ids were mixed up.
MIN_OVERLAP = 0.1


class _Side(NamedTuple):
    manifest: Manifest
    #: None if production no longer loads, which must not stand in the way of its replacement.
    api: ModelApi[Any] | None


_Finding = tuple[bool, str]


@dataclass(frozen=True)
class Overrides:
    waive: Collection[str] = ()
    force: bool = False

    def __post_init__(self) -> None:
        if unknown := set(self.waive) - _GATES.keys():
            raise InvalidArgumentError("overrides.waive", f"{min(unknown)[:40]!r} is not one of {', '.join(_GATES)}")

    def outcome(self, gate: str, passed: bool) -> "pb.GateOutcome.ValueType":
        if passed:
            return pb.GATE_OUTCOME_PASSED
        if gate in self.waive:
            return pb.GATE_OUTCOME_WAIVED
        return pb.GATE_OUTCOME_FORCED if self.force else pb.GATE_OUTCOME_FAILED


def run_gates(registry: Registry, version: Version, production: Version, overrides: Overrides) -> list[pb.GateResult]:
    """Every gate's result. Waived and forced gates still run, so that the history has their figures."""
    try:
        new = _Side(version.manifest, registry.load(version))
        registry.verify_stored(version)
    except ArtifactError as error:
        return [pb.GateResult(gate="load", outcome=pb.GATE_OUTCOME_FAILED, detail=str(error))]
    old = _Side(production.manifest, registry.loads(production))
    results = [pb.GateResult(gate="load", outcome=pb.GATE_OUTCOME_PASSED, detail="it answers a sample of every call")]
    for gate, check in _GATES.items():
        passed, detail = check(new, old)
        results.append(pb.GateResult(gate=gate, outcome=overrides.outcome(gate, passed), detail=detail))
    return results


def compare_versions(registry: Registry, name: str, first: str, second: str) -> CompareVersionsResponse:
    one, other = registry.get(name, first), registry.get(name, second)
    gates = run_gates(registry, other, one, Overrides())
    return CompareVersionsResponse(first=one.to_message(), second=other.to_message(), gates=gates)


def refusal(version: Version, results: Sequence[pb.GateResult]) -> RefusedError | None:
    failed = [result for result in results if result.outcome == pb.GATE_OUTCOME_FAILED]
    if not failed:
        return None
    findings = " ".join(f"Gate {result.gate}: {result.detail}." for result in failed)
    waivers = " ".join(f"--waive {result.gate}" for result in failed)
    cure = "" if failed[0].gate == "load" else f" If that is expected, add {waivers} or --force."
    return RefusedError(f"{version.name} version {version.number} is refused. {findings}{cure}")


def _baseline(new: _Side, old: _Side) -> _Finding:
    score = new.manifest.scores[0]
    return (
        not score.loses,
        f"{score.metric} is {score.value:.4f}, against {score.baseline_value:.4f} for {score.baseline}",
    )


def _production(new: _Side, old: _Side) -> _Finding:
    """Scores compare only where they come from the same held-out rows, which neither model was fitted on."""
    ours, theirs = new.manifest.scores[0], old.manifest.scores[0]
    if ours.metric != theirs.metric:
        return True, f"not compared, as production was scored by {theirs.metric} and this version by {ours.metric}"
    if new.manifest.data_fingerprint == old.manifest.data_fingerprint and ours.baseline_value == theirs.baseline_value:
        return _no_worse(ours, theirs, "production")
    findings = [_keeps_lead(ours, theirs)]
    if new.manifest.rival_score and new.manifest.rival_recipe == old.manifest.recipe:
        findings.insert(0, _no_worse(ours, new.manifest.rival_score, "production's recipe"))
    elif new.manifest.recipe != old.manifest.recipe:
        findings.append((True, "the two recipes were never fitted on the same split"))
    return _all_of(findings)


def _no_worse(ours: Score, theirs: Score, whose: str) -> _Finding:
    noise = NOISE * max(ours.standard_error, theirs.standard_error)
    detail = f"{ours.metric} is {ours.value:.4f}, against {theirs.value:.4f} for {whose} on the same held-out rows"
    return ours.lead_over(theirs.value) >= -noise, f"{detail}, with noise of {noise:.4f}"


def _keeps_lead(ours: Score, theirs: Score) -> _Finding:
    """Each was scored on its own period, and periods differ, so this only catches a collapse."""
    lead, old_lead = (score.lead_over(score.baseline_value) / (score.baseline_value or 1) for score in (ours, theirs))
    noise = NOISE * ours.standard_error / (ours.baseline_value or 1)
    detail = f"it leads {ours.baseline} by {lead:.0%} on its own held-out rows, and production led by {old_lead:.0%}"
    return lead + noise >= MIN_LEAD_KEPT * old_lead, detail


def _size(new: _Side, old: _Side) -> _Finding:
    ours, theirs = (
        {"rows": main["rows_kept"]} | {f"{role} ids": count for role, count in main["profile"]["distinct"].items()}
        for main in (_main_input(new), _main_input(old))
    )
    return _all_of(
        [
            (ours.get(what, 0) >= MIN_SIZE * count, f"{ours.get(what, 0):,} {what} against {count:,}")
            for what, count in theirs.items()
        ]
    )


def _shift(new: _Side, old: _Side) -> _Finding:
    ours, theirs = _main_input(new), _main_input(old)
    dropped, old_dropped = (1 - main["rows_kept"] / main["rows_read"] for main in (ours, theirs))
    findings = [(dropped - old_dropped <= MAX_MORE_DROPPED, f"{dropped:.0%} of rows dropped against {old_dropped:.0%}")]
    means, old_means = ours["profile"]["means"], theirs["profile"]["means"]
    findings += [_steady(f"mean {role}", means[role], old_means[role]) for role in means if role in old_means]
    week, old_week = ours["profile"]["latest_week_rows"], theirs["profile"]["latest_week_rows"]
    if week and old_week and max(week, old_week) >= MIN_WEEK_ROWS:
        findings.append(_steady("rows in the latest week", week, old_week))
    if new.api and old.api:
        known, correlation, overlap = compare_answers(new.api, old.api)
        findings.append((known >= MIN_KNOWN, f"it knows the ids in {known:.0%} of a sample of production's requests"))
        if correlation is not None:
            findings.append(
                (correlation >= MIN_CORRELATION, f"its answers correlate {correlation:.2f} with production's")
            )
        if overlap is not None and new.manifest.recipe == old.manifest.recipe:
            findings.append((overlap >= MIN_OVERLAP, f"{overlap:.0%} of its answers are also production's"))
    return _all_of(findings)


def _steady(what: str, value: float, old_value: float) -> _Finding:
    low, high = sorted((abs(value), abs(old_value)))
    form = ".4g" if high < 1000 else ".0f"
    return high <= MAX_SHIFT * low, f"{what} {value:,{form}} against {old_value:,{form}}"


def _main_input(side: _Side) -> dict[str, Any]:
    """The file of sales or visits, as against a catalogue."""
    return max(side.manifest.inputs, key=lambda file: ("time" in file["columns"], file["rows_kept"]))


def _all_of(findings: Sequence[_Finding]) -> _Finding:
    """A failure gives only the findings that failed."""
    failures = [detail for passed, detail in findings if not passed]
    return not failures, "; ".join(failures or (detail for _, detail in findings))


_GATES = dict(zip(QUALITY_GATES, (_baseline, _production, _size, _shift), strict=True))
