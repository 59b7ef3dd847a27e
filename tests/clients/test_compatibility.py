import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
FIELD = "string description = 1;"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "complaint"),
    [
        (FIELD, f"{FIELD} string colour = 99;", ""),
        (FIELD, "", 'field "1" with name "description"'),
        (FIELD, "int32 description = 1;", "changed type"),
        (FIELD, "string text = 1;", "changed name"),
        ("rpc PredictPrice(", "rpc GuessPrice(", 'RPC "PredictPrice"'),
        ("NO_SIDE_EFFECTS", "IDEMPOTENCY_UNKNOWN", "idempotency_level"),
    ],
)
def test_a_break_fails_the_check_in_a_copy_with_no_history(tmp_path, before, after, complaint):
    for folder in ("protos", "scripts"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    shutil.copy(PROJECT / "buf.yaml", tmp_path)
    proto = tmp_path / "protos/endcap/v1/prices.proto"
    assert before in proto.read_text()
    proto.write_text(proto.read_text().replace(before, after, 1))

    check = subprocess.run([sys.executable, tmp_path / "scripts/check_protos.py"], capture_output=True, text=True)
    assert bool(check.returncode) == bool(complaint), check.stderr
    assert complaint in check.stdout
