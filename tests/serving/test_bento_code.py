import shutil

from endcap_services.registry.registry import Registry
from tests.support.processes import eventually
from tests.support.registries import promote
from tests.support.servers import serving


def test_endcap_runs_no_code_from_a_bento_and_needs_none(home, tmp_path):
    stores, mark = Registry(home).stores.root, tmp_path / "ran"
    sources = list((stores / "bentos").rglob("*.py"))
    assert "service.py" in {source.name for source in sources}
    for source in sources:
        source.write_text(f"open({str(mark)!r}, 'w')")
    with serving(home) as served:
        assert served.http.get("/bundles/1001").json()["model_version"] == "1"
        promote(home, 2)
        eventually(lambda: served.http.get("/bundles/1001").json()["model_version"] == "2")
    assert not mark.exists()

    shutil.rmtree(stores / "bentos")
    with serving(home) as served:
        assert served.http.get("/bundles/1001").json()["model_version"] == "2"
