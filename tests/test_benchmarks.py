"""No test runs a benchmark, so this keeps a change of names from breaking one unseen."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROGRAMS = sorted(
    file for pattern in ("benchmarks/*.py", "benchmarks/serving/*.py", "scripts/*.py") for file in ROOT.glob(pattern)
)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: str(program.relative_to(ROOT)))
def test_what_it_imports_from_endcap_exists(program):
    for node in ast.walk(ast.parse(program.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("endcap", "tests.")):
            exec(ast.unparse(node), {})
