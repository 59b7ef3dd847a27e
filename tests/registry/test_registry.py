from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from endcap_services.errors import ArtifactError, NotFoundError, PreconditionError
from endcap_services.predictors import artifact
from endcap_services.predictors.manifest import FORMAT_VERSION, Manifest
from endcap_services.registry import schema, stores
from endcap_services.registry.backup import back_up
from endcap_services.registry.database import Lock, migrate
from endcap_services.registry.registry import Registry
from tests.support.registries import register_copy


def stored_files(home):
    return sorted(path for path in (home / "bentoml").rglob("*") if path.is_file() and path.stat().st_size)


def test_only_the_first_version_becomes_production(home):
    assert [(v.number, v.aliases) for v in Registry(home).versions()] == [(1, ("production",)), (2, ()), (3, ())]


@pytest.mark.parametrize("version", ["0", "10", "v1", "candidate", "-1", "1.0"])
def test_a_version_is_matched_exactly(home, version):
    with pytest.raises(NotFoundError):
        Registry(home).get("bundles", version)


@pytest.mark.parametrize("suffix", [".npy", ".txt"])
@pytest.mark.parametrize("replacement", [lambda path: None, lambda path: path.mkdir()], ids=["gone", "unreadable"])
def test_a_file_that_goes_while_it_is_loading_is_named(trained, tmp_path, monkeypatch, suffix, replacement):
    back_up(Registry(trained("prices")), tmp_path / "home")
    registry, checksum = Registry(tmp_path / "home"), artifact._checksum

    def checked_then_removed(path):
        result = checksum(path)
        if path.suffix == suffix:
            path.unlink()
            replacement(path)
        return result

    monkeypatch.setattr(artifact, "_checksum", checked_then_removed)
    with pytest.raises(ArtifactError, match=rf"\{suffix} (is missing|cannot be read)"):
        registry.load(registry.get("prices"))


def test_a_failed_build_leaves_nothing(home, monkeypatch):
    Registry(home).load(Registry(home).get("bundles"))
    before = stored_files(home)
    monkeypatch.setitem(stores._BUILD_SETTINGS, "BENTOML_CONFIG", str(home / "missing.yaml"))
    with pytest.raises(ArtifactError, match="could not build"):
        register_copy(home, "bundles")
    assert stored_files(home) == before
    assert len(Registry(home).versions()) == 3


def test_a_model_that_cannot_answer_is_not_registered(home):
    Registry(home).load(Registry(home).get("bundles"))
    before = stored_files(home)
    with pytest.raises(ArtifactError, match="cannot answer"):
        register_copy(home, "bundles", checksums={})
    assert stored_files(home) == before


def test_racing_writers_get_a_whole_version_each(trained, tmp_path, backend):
    source, homes = trained("bundles"), [tmp_path / str(host) if backend else tmp_path for host in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda home: register_copy(home, "bundles", source), homes))
    registry = Registry(tmp_path)
    assert [registry.load(version).version for version in registry.versions()] == ["1", "2", "3"]
    assert [entry.action for entry in registry.history("bundles")[0].values()] == ["first version"]


@pytest.mark.parametrize("migrated", [False, True])
def test_a_new_database_and_the_migrations_make_the_same_schema(tmp_path, backend, migrated):
    with Registry(tmp_path).database.writing(Lock.NONE) as connection:
        if migrated:
            schema.metadata.drop_all(connection)
            connection.exec_driver_sql("DROP TABLE alembic_version")
            migrate(connection)
        assert connection.execute(schema.marks.select()).all() == [(0, None)]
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
        Registry(home).versions()


def test_a_new_home_is_private(tmp_path):
    assert Registry(tmp_path / "new").home.stat().st_mode & 0o077 == 0
