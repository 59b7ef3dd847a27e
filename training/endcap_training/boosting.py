"""LightGBM settings that every family shares."""

from typing import Any


def repeatable(seed: int) -> dict[str, Any]:
    """Parameters under which the same rows give the same trees. LightGBM otherwise picks its method by timing."""
    return {"seed": seed, "deterministic": True, "force_col_wise": True, "verbosity": -1}
