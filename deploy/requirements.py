"""Prints the libraries that an image needs, from pyproject.toml: `serving` or `all`, and then any extras."""

import re
import sys
import tomllib
from pathlib import Path

if __name__ == "__main__":
    kind, *extras = sys.argv[1:]
    settings = tomllib.loads(Path("pyproject.toml").read_text())
    project, left_out = settings["project"], settings["tool"]["endcap"]["training-only"] if kind == "serving" else []
    print(
        *(library for library in project["dependencies"] if re.split(r"[^\w.-]", library)[0] not in left_out), sep="\n"
    )
    for extra in extras:
        print(*project["optional-dependencies"][extra], sep="\n")
