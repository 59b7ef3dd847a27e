"""Fail if the protos would break a client of the last release or, with `--release`, record them as that release.

The released protos are a committed image, so the check needs no tags, history or network.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path

PROJECT = Path(__file__).parent.parent
RELEASED = "protos/released.binpb"


def buf(*arguments: str) -> int:
    return subprocess.run([Path(sysconfig.get_path("scripts"), "buf"), *arguments], cwd=PROJECT).returncode


if __name__ == "__main__":
    if "--release" in sys.argv:
        sys.exit(buf("build", "--exclude-source-info", "--output", RELEASED))
    sys.exit(buf("breaking", "--against", RELEASED))
