"""Generate the Python stubs beside the protos or, with `--check`, fail if the committed ones are stale."""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

PROTOS = Path(__file__).parent.parent / "protos"


def generate(folder: Path) -> None:
    scripts = sysconfig.get_path("scripts")
    plugins = [f"--plugin={scripts}/protoc-gen-{name}" for name in ("mypy", "mypy_grpc")]
    outputs = [f"--{name}_out={folder}" for name in ("python", "grpc_python")]
    outputs += [f"--{name}_out=quiet:{folder}" for name in ("mypy", "mypy_grpc")]
    sources = sorted(map(str, PROTOS.rglob("*.proto")))
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTOS}", *plugins, *outputs, *sources], check=True)


def stubs_in(folder: Path) -> dict[Path, str]:
    return {path.relative_to(folder): path.read_text() for path in folder.glob("endcap/*/*_pb2*")}


def check() -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        stale = {str(path) for path, _ in stubs_in(Path(folder)).items() ^ stubs_in(PROTOS).items()}
    if stale:
        sys.exit(f"Stale stubs; run `make stubs`: {', '.join(sorted(stale))}")


if __name__ == "__main__":
    if "--check" in sys.argv:
        check()
    else:
        generate(PROTOS)
