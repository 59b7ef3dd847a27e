"""Prints the libraries that an image needs, from pyproject.toml: `serving` or `all`, and then any extras."""

import sys
import tomllib
from pathlib import Path

if __name__ == "__main__":
    kind, *extras = sys.argv[1:]
    text = Path("pyproject.toml").read_text()
    project, serving = tomllib.loads(text)["project"], text[: text.index("# Training")]
    print(*(library for library in project["dependencies"] if kind == "all" or library in serving), sep="\n")
    for extra in extras:
        print(*project["optional-dependencies"][extra], sep="\n")
