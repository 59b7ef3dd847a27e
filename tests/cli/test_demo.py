import subprocess
import sys
import zipfile
from pathlib import Path

from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry
from tests.support.processes import environment

PROJECT = Path(__file__).parents[2]


def test_the_demo_runs_from_a_wheel_and_leaves_the_real_registry_alone(home, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=PROJECT, check=True)
    unpacked = tmp_path / "unpacked"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(unpacked)
    before = Registry(home).versions()

    script = "import endcap_cli.main as cli; print(cli.__file__); cli.main()"
    settings = environment(home, PYTHONPATH=str(unpacked))
    demo = subprocess.run(
        [sys.executable, "-c", script, "demo"], cwd=tmp_path, env=settings, capture_output=True, text=True
    )

    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.startswith(str(unpacked))
    assert "Blue Teacup" in demo.stdout
    assert f"serve --home {home / 'demo'}" in demo.stdout
    assert Registry(home / "demo").names().keys() == set(FAMILIES)
    assert Registry(home).versions() == before
