"""Tells whether two processes run the same code. With other code, a worker could give other features and no error."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import endcap_services
import endcap_training
from endcap_services.errors import PreconditionError

_LIBRARIES = ("distributed", "gensim", "implicit", "lightgbm", "numpy", "polars", "scikit-learn", "scipy")

#: Versions, by name.
Build = dict[str, str]


@cache
def own_build() -> Build:
    """Endcap's has a digest of its source, because two checkouts can share a version number."""
    digest = hashlib.sha256()
    for package in (endcap_services, endcap_training):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_text("utf-8").encode())
    return {
        "Endcap": f"{version('endcap')} (source {digest.hexdigest()[:8]})",
        "Python": ".".join(platform.python_version_tuple()[:2]),
        **{name: version(name) for name in _LIBRARIES},
    }


def require_same(wanted: Build, found: Build | BaseException, who: str) -> None:
    """`found` is what `own_build` gave or raised in the process `who`."""
    if isinstance(found, BaseException):
        problem = f"cannot run Endcap {wanted['Endcap']}: {found}"
    elif name := next((name for name in wanted if found.get(name) != wanted[name]), None):
        problem = f"runs {name} {found.get(name)}, and this command runs {wanted[name]}"
    else:
        return
    raise PreconditionError(f"{who} {problem}; install the same versions on the whole cluster, and restart it")
