from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.v1.experiments_pb2 import ExperimentPlan
from endcap_services.errors import ArtifactError, HeldError, InvalidArgumentError, PreconditionError, RefusedError
from endcap_services.registry import releases as releases_module
from endcap_services.registry.history import Action, replay
from endcap_services.registry.pruning import prune
from endcap_services.registry.records import Change
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases
from tests.support.registries import model_file, promote, rollback, start_experiment


def production(home):
    return Registry(home).get("bundles").number


def numbers(versions):
    return [int(version.version) for version in versions]


def test_rollbacks_undo_promotions_one_by_one(home):
    for version in (3, 2, 2):
        promote(home, version)
    assert [rollback(home).number for _ in range(2)] == [3, 1]
    with pytest.raises(PreconditionError, match="no production version before 1"):
        rollback(home)
    assert numbers(Registry(home).history("bundles")[0].values()) == [1, 3, 2, 3, 1]


@given(st.lists(st.tuples(st.sampled_from(["promote", "rollback", "prune"]), st.integers(1, 5))))
def test_a_rollback_returns_to_the_latest_other_version_that_still_stands(steps):
    moves, earlier, current, stored = [(Action.FIRST, 1)], [], 1, {1, 2, 3, 4, 5}
    for step, number in steps:
        while earlier and (earlier[-1] not in stored or earlier[-1] == current):
            earlier.pop()
        assert replay(moves, stored)[:1] == earlier[-1:]
        if step == "promote" and number in stored - {current}:
            earlier.append(current)
            moves.append((Action.PROMOTE, current := number))
        elif step == "rollback" and earlier:
            moves.append((Action.ROLLBACK, current := earlier.pop()))
        elif step == "prune" and number != current:
            stored.discard(number)


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-1] + b"~")]
)
def test_no_alias_moves_to_a_damaged_version_even_by_force(home, damage):
    promote(home, 2)
    for version in ("1", "3"):
        damage(model_file(home, "bundles", version))
    name = model_file(home, "bundles", "3").name
    with pytest.raises(RefusedError, match=f"Gate load: .*{name}"):
        promote(home, 3, force=True)
    for move in (lambda: rollback(home), lambda: Releases(Registry(home)).set_alias("bundles", "candidate", "3")):
        with pytest.raises(ArtifactError, match=name):
            move()
    assert Registry(home).names()["bundles"] == {"1": 1, "2": 2, "3": 3, "production": 2}


def test_a_damaged_production_version_can_be_replaced(home):
    model_file(home, "bundles", "1").unlink()
    assert promote(home, 2)[0].number == 2


@pytest.mark.parametrize("alias", ["production", "2", "", "Candidate", "a b"])
def test_an_alias_cannot_get_round_the_gates_or_hide_a_version(home, alias):
    with pytest.raises(InvalidArgumentError, match=r"^alias: "):
        Releases(Registry(home)).set_alias("bundles", alias, "3")


@pytest.mark.parametrize("cause", ["rollback", "freeze", "experiment"])
def test_a_hold_stops_automatic_promotion_until_it_is_lifted(home, cause):
    releases = Releases(Registry(home), Change("on call", "sales fell"))
    if cause == "rollback":
        promote(home, 2)
        releases.rollback("bundles")
    elif cause == "freeze":
        releases.set_freeze("bundles", True)
    else:
        start_experiment(home, 2, percent=5)
    with pytest.raises(HeldError, match="experiment" if cause == "experiment" else "on call: sales fell"):
        releases.promote("bundles", "3", automatic=True)
    releases.stop_experiment("bundles") if cause == "experiment" else releases.set_freeze("bundles", False)
    releases.promote("bundles", "3", automatic=True)
    assert production(home) == 3


def test_a_promotion_that_is_overtaken_at_the_gates_changes_nothing(home, monkeypatch):
    run_gates = releases_module.run_gates

    def overtaken(*arguments):
        monkeypatch.undo()
        promote(home, 3)
        return run_gates(*arguments)

    monkeypatch.setattr(releases_module, "run_gates", overtaken)
    with pytest.raises(PreconditionError, match="someone else moved"):
        promote(home, 2)
    assert production(home) == 3


def test_a_move_that_is_no_longer_the_one_shown_changes_nothing(home):
    releases = Releases(Registry(home))
    releases.promote("bundles", "2", replacing=1)
    with pytest.raises(PreconditionError, match="someone else moved"):
        releases.promote("bundles", "3", replacing=1)
    with pytest.raises(PreconditionError, match="someone else moved"):
        releases.rollback("bundles", expected=(2, 3))
    assert releases.rollback("bundles", expected=(2, 1)).number == 1


def test_moving_production_ends_the_experiment(home):
    start_experiment(home, 2, percent=5)
    with pytest.raises(PreconditionError, match="has an experiment running"):
        start_experiment(home, 3, percent=5)
    promote(home, 2)
    assert Registry(home).experiments("bundles")[0].end_reason == "version 2 was promoted"


@pytest.mark.parametrize(
    "plan",
    [
        {"percent": 0},
        {"percent": 100},
        {"percent": float("nan")},
        {"max_error_rate": 2},
        {"min_customers": 5},
        {"kind": 7},
    ],
)
def test_a_bad_plan_names_its_field(home, plan):
    with pytest.raises(InvalidArgumentError, match=f"^plan.{next(iter(plan))}: "):
        Releases(Registry(home)).start_experiment("bundles", "2", ExperimentPlan(**{"percent": 5} | plan))


@pytest.mark.parametrize("need", ["alias", "experiment", "rollback"])
def test_prune_spares_what_is_needed_and_deletes_the_rest_from_the_stores(home, backend, need):
    registry = Registry(home)
    assert all(map(registry.loads, registry.versions()))
    if need == "alias":
        Releases(registry).set_alias("bundles", "keep-me", "2")
    elif need == "experiment":
        start_experiment(home, 2, percent=5)
    else:
        promote(home, 2)
    assert numbers(prune(registry, keep=0, dry_run=True).removed) == numbers(prune(registry, keep=0).removed) == [3]
    kept = {version.tag.partition(":")[2] for version in registry.versions() if registry.loads(version)}
    for store in ("models", "bentos"):
        assert {folder.name for folder in (home / "bentoml" / store).glob("*/v*")} == kept
    assert len(kept) == 2
    assert not backend or {Path(name).stem for name in backend.objects()} == kept


def test_prune_keeps_the_newest_and_rollback_passes_over_the_pruned(home):
    assert numbers(prune(Registry(home), keep=2).removed) == []
    promote(home, 2)
    promote(home, 3)
    assert numbers(prune(Registry(home), keep=1).removed) == [1]
    assert rollback(home).number == 2
    with pytest.raises(PreconditionError, match="no production version before 2"):
        rollback(home)


def test_prune_leaves_files_that_the_database_has_never_heard_of(home, backend):
    assert all(map(Registry(home).loads, Registry(home).versions()))
    for file in home.glob("registry.db*"):
        file.unlink()
    if backend:
        backend.postgres.run(f"DROP DATABASE {backend.name} WITH (FORCE)")
        backend.postgres.run(f"CREATE DATABASE {backend.name}")
    prune(Registry(home), keep=0)
    assert not backend or len(backend.objects()) == 3
    assert len(list((home / "bentoml").glob("*/*/v*"))) == 6
