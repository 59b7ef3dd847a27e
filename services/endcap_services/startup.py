"""Keeps a process that only predicts quick to start, and small."""

import sys


def import_lightgbm_alone() -> None:
    """LightGBM imports these wherever they are installed, which costs a second and 65 MB, and predicts without them.

    It then lacks its scikit-learn and pandas interfaces, so only a process that is Endcap's own may call this.
    """
    unwanted = [name for name in ("sklearn", "pandas", "pyarrow") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(unwanted))  # type: ignore[arg-type]
    try:
        import lightgbm  # noqa: F401
    finally:
        for name in unwanted:
            del sys.modules[name]
