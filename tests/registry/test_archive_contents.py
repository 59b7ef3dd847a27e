"""Whatever an archive holds, importing it writes only data, and only inside the store."""

import hashlib
import io
import json
import stat
import zipfile

import numpy as np
import pytest

from endcap_services.errors import EndcapError
from endcap_services.registry.archive import export_version, import_version
from endcap_services.registry.registry import Registry


@pytest.fixture(scope="module")
def exported(trained):
    registry, file = Registry(trained("prices")), io.BytesIO()
    export_version(registry, registry.get("prices"), file)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_member(files, name, content, mode=stat.S_IFREG):
    """The archive with one more file, which its manifest vouches for."""
    manifest, result = json.loads(files["manifest.json"]), io.BytesIO()
    manifest["checksums"][name] = hashlib.sha256(content).hexdigest()
    with zipfile.ZipFile(result, "w") as archive:
        for other, data in (files | {"manifest.json": json.dumps(manifest)}).items():
            if other != name:
                archive.writestr(other, data)
        member = zipfile.ZipInfo(name)
        member.external_attr = (mode | 0o644) << 16
        archive.writestr(member, content)
    return result


@pytest.mark.parametrize("name", ["../../../../../out.txt", "{}/out.txt", "a/../../out.txt", "..\\out.txt", "out.py"])
def test_a_name_with_a_path_or_of_a_program_is_refused(exported, tmp_path, name):
    with pytest.raises(EndcapError, match="not one that Endcap wrote"):
        import_version(Registry(tmp_path / "home"), with_member(exported, name.format(tmp_path), b"text"))
    assert not list(tmp_path.rglob("*out.*"))


def test_a_link_does_not_become_one(exported, tmp_path):
    archive = with_member(exported, "log_prices.npy", bytes(tmp_path / "outside"), stat.S_IFLNK)
    np.save(tmp_path / "outside", np.load(io.BytesIO(exported["log_prices.npy"])))
    (tmp_path / "outside.npy").rename(tmp_path / "outside")
    with pytest.raises(EndcapError):
        import_version(Registry(tmp_path / "home"), archive)
    assert Registry(tmp_path / "home").versions() == []


def test_a_pickle_is_never_opened(exported, tmp_path):
    class Marks:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.save(pickled := io.BytesIO(), np.array([Marks()]), allow_pickle=True)
    with pytest.raises(EndcapError):
        import_version(Registry(tmp_path / "home"), with_member(exported, "log_prices.npy", pickled.getvalue()))
    assert not (tmp_path / "ran").exists()
