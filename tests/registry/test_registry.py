from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from endcap_services.errors import ArtifactError, NotFoundError, PreconditionError
from endcap_services.predictors.manifest import FORMAT_VERSION, Manifest, Score
from endcap_services.registry import schema, stores
from endcap_services.registry.records import Action, Move, rollback_target
from endcap_services.registry.registry import Registry
from tests.support.registries import model_file, register_copy


def production(registry):
    return registry.get("bundles").number


def stored_files(home):
    return sorted(path for path in (home / "bentoml").rglob("*") if path.is_file())


def test_only_the_first_version_becomes_production(home):
    assert [(v.number, v.aliases) for v in Registry(home).versions()] == [(1, ("production",)), (2, ()), (3, ())]


def test_rollbacks_undo_promotions_one_by_one(home):
    registry = Registry(home)
    for version in ("3", "2", "2"):
        registry.promote("bundles", version)
    assert [registry.rollback("bundles").number for _ in range(2)] == [3, 1]
    with pytest.raises(PreconditionError, match="no production version before 1"):
        registry.rollback("bundles")
    assert [move.number for move in registry.history("bundles")] == [1, 3, 2, 3, 1]


@given(st.lists(st.integers(2, 9) | st.none()))
def test_a_rollback_restores_the_state_before_the_latest_standing_promotion(steps):
    moves, undo, current = [Move(1, Action.FIRST, datetime.min)], [], 1
    for step in steps:
        assert rollback_target(moves) == (undo[-1] if undo else None)
        if step:
            undo.append(current)
            moves.append(Move(current := step, Action.PROMOTE, datetime.min))
        elif undo:
            moves.append(Move(current := undo.pop(), Action.ROLLBACK, datetime.min))


def test_a_version_that_loses_to_its_baseline_needs_force(home):
    registry = Registry(home)
    register_copy(home, "bundles", scores=[Score("RMSE", 2.0, "last month", 1.0, higher_is_better=False)])
    with pytest.raises(PreconditionError, match=r"RMSE is 2\.0000 against 1\.0000"):
        registry.promote("bundles", "4")
    assert production(registry) == 1
    registry.promote("bundles", "4", force=True)
    assert registry.history("bundles")[-1].action == Action.FORCE


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-1] + b"~")]
)
def test_an_alias_never_moves_to_a_damaged_version(home, damage):
    registry = Registry(home)
    registry.promote("bundles", "2")
    for version in ("1", "3"):
        damage(model_file(home, "bundles", version))
    name = model_file(home, "bundles", "3").name
    with pytest.raises(ArtifactError, match=name):
        registry.promote("bundles", "3", force=True)
    with pytest.raises(ArtifactError, match=name):
        registry.rollback("bundles")
    assert production(registry) == 2


@pytest.mark.parametrize("version", ["0", "10", "v1", "candidate", "-1", "1.0"])
def test_a_version_is_matched_exactly(home, version):
    with pytest.raises(NotFoundError):
        Registry(home).get("bundles", version)


def test_a_failed_build_leaves_nothing(home, monkeypatch):
    before = stored_files(home)
    monkeypatch.setitem(stores._BUILD_SETTINGS, "BENTOML_CONFIG", str(home / "missing.yaml"))
    with pytest.raises(ArtifactError, match="could not build"):
        register_copy(home, "bundles")
    assert stored_files(home) == before
    assert len(Registry(home).versions()) == 3


def test_a_model_that_cannot_answer_is_not_registered(home):
    before = stored_files(home)
    with pytest.raises(ArtifactError, match="cannot answer"):
        register_copy(home, "bundles", checksums={})
    assert stored_files(home) == before


def test_racing_writers_get_a_whole_version_each(trained, tmp_path):
    source = trained("bundles")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: register_copy(tmp_path, "bundles", source), range(3)))
    registry = Registry(tmp_path)
    assert [registry.load(version).version for version in registry.versions()] == ["1", "2", "3"]
    assert len(registry.history("bundles")) == 1


def test_the_migrations_make_the_schema(tmp_path):
    with Registry(tmp_path).database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_what_a_newer_release_stored_is_refused(home):
    registry = Registry(home)
    newer = replace(registry.get("bundles").manifest, format_version=FORMAT_VERSION + 1)
    with pytest.raises(ArtifactError, match="upgrade Endcap"):
        Manifest.from_json(newer.to_json())
    with registry.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(PreconditionError, match="upgrade Endcap"):
        Registry(home)


def test_a_new_home_is_private(tmp_path):
    assert Registry(tmp_path / "new").home.stat().st_mode & 0o077 == 0
