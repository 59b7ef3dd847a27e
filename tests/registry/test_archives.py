import io
import json
import random
import zipfile

import pytest

from endcap_services.errors import ArtifactError, EndcapError, PreconditionError
from endcap_services.predictors.catalog import Fact
from endcap_services.registry.archive import export_version, import_version
from endcap_services.registry.backup import back_up
from endcap_services.registry.location import EMBEDDED
from endcap_services.registry.registry import Registry
from tests.support.backends import embedded
from tests.support.registries import model_file, promote, rollback, rows_in, start_experiment

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture(scope="module")
def archive(trained):
    registry, file = Registry(trained("prices")), io.BytesIO()
    export_version(registry, registry.get("prices"), file)
    return file.getvalue()


def rezipped(archive, change):
    with zipfile.ZipFile(io.BytesIO(archive)) as source:
        files = {name: source.read(name) for name in source.namelist()}
    manifest = json.loads(files["manifest.json"])
    change(files, manifest)
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as target:
        for name, content in (files | {"manifest.json": json.dumps(manifest)}).items():
            target.writestr(name, content)
    return result


def test_an_import_is_the_same_model_and_happens_once(archive, trained, tmp_path):
    original, registry = Registry(trained("prices"), EMBEDDED).get("prices"), Registry(tmp_path)
    imported = import_version(registry, io.BytesIO(archive))
    assert (imported.manifest, imported.imported_from) == (original.manifest, original.tag)
    assert import_version(registry, io.BytesIO(archive)) == imported
    assert registry.versions() == [imported]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda files, manifest: files.update({"log_prices.npy": files["log_prices.npy"][:-1] + b"~"}),
            "log_prices.npy is damaged",
        ),
        (lambda files, manifest: files.pop("log_prices.npy"), "log_prices.npy"),
        (
            lambda files, manifest: (
                files.update({"../out.txt": "x"}),
                manifest["checksums"].update({"../out.txt": ""}),
            ),
            "not one that",
        ),
        (lambda files, manifest: manifest.update(family="os"), "no model called"),
        (lambda files, manifest: manifest.update(format_version=99), "upgrade Endcap"),
        (lambda files, manifest: manifest.update(scores=[]), "not one that"),
        (lambda files, manifest: manifest.pop("model"), "not one that"),
    ],
)
def test_a_changed_archive_is_refused(archive, tmp_path, change, message):
    registry = Registry(tmp_path)
    with pytest.raises(EndcapError, match=message):
        import_version(registry, rezipped(archive, change))
    assert registry.versions() == []
    assert not list(tmp_path.rglob("*.txt"))


def test_a_cut_or_garbled_archive_is_refused(archive, tmp_path):
    registry, rng = Registry(tmp_path), random.Random(0)
    for _ in range(20):
        place = rng.randrange(len(archive) * 9 // 10)
        for broken in (archive[:place], archive[:place] + rng.randbytes(200) + archive[place + 200 :]):
            with pytest.raises(EndcapError):
                import_version(registry, io.BytesIO(broken))
    assert registry.versions() == []


def test_a_damaged_version_is_not_exported(home):
    model_file(home, "bundles", "2").unlink()
    with pytest.raises(ArtifactError, match="is missing"):
        export_version(Registry(home), Registry(home).get("bundles", "2"), io.BytesIO())


def test_a_backup_is_a_whole_home(home, tmp_path):
    promote(home, 2)
    start_experiment(home, 3, percent=5)
    Registry(home).catalog.update([Fact("1001", "", "stock", 3)])
    Registry(home).erasures.add("C1")
    assert back_up(Registry(home), tmp_path / "copy") == 3
    assert rows_in(Registry(tmp_path / "copy", EMBEDDED)) == rows_in(Registry(home))
    with pytest.raises(PreconditionError, match="not empty"):
        back_up(Registry(home), tmp_path / "copy")

    home.rename(tmp_path / "lost")
    (tmp_path / "copy").rename(home)
    with embedded():
        assert all(map(Registry(home).loads, Registry(home).versions()))
        assert rollback(home).number == 1
