"""Follows docs/new-family.md in a copy of the project."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import environment

ROOT = Path(__file__).parent.parent
SOURCES = ("protos", "services", "training", "cli")


@pytest.mark.slow
def test_a_family_is_its_own_files_and_one_registration(tmp_path):
    def run(*command):
        variables = environment(tmp_path / "home", PYTHONPATH=os.pathsep.join(str(tmp_path / s) for s in SOURCES))
        done = subprocess.run([sys.executable, *command], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for folder in (*SOURCES, "scripts", "tests", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    files = re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)^```", (ROOT / "docs/new-family.md").read_text(), re.M | re.S)
    for name, content in files:
        assert not (tmp_path / name).exists()
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    registration = tmp_path / "services/endcap_services/families.py"
    registration.write_text(re.sub(r"(FAMILIES = .*)\)", r'\1, "quantities")', registration.read_text()))

    run("scripts/generate_stubs.py")
    assert " passed" in run("-m", "pytest", "tests/test_families.py", "-k", "quantities")
    assert "GetQuantity: 6.5" in run("-m", "endcap_cli", "demo")
    demo = ("--home", "home/demo")
    assert "will do for quantities" in run(
        "-m", "endcap_cli", "check", "home/demo/data/quantities.csv", "--for", "quantities"
    )
    (tmp_path / "asked.csv").write_text("item_id\n6\nnew\n")
    run("-m", "endcap_cli", "predict", "quantities", "--input", "asked.csv", "--output", "told.csv", *demo)
    assert (tmp_path / "told.csv").read_text() == "item_id,quantity,source\n6,6.5,model\nnew,5.5,shop_median\n"
    run("-m", "endcap_cli", "models", "report", "quantities", "--output", "report.html", *demo)
    assert "absolute error" in (tmp_path / "report.html").read_text()
