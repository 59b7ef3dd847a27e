"""Says which optional libraries a feature lacks, and how to get them."""

from importlib.util import find_spec

from endcap_services.errors import PreconditionError

#: The modules that each of pyproject.toml's extras brings.
MODULES = {
    "dask": ("dask", "distributed", "pandas"),
    "encoder": ("onnxruntime", "tokenizers"),
    "native": ("pygrpc_native",),
    "neural": ("jax", "optax"),
    "postgres": ("psycopg",),
    "s3": ("s3fs",),
    "traces": ("opentelemetry.exporter.otlp.proto.http",),
    "xgboost": ("xgboost",),
}


def require_extra(extra: str, feature: str) -> None:
    """Endcap is on no package index, so the cure never installs it by name: that would fetch a stranger's code."""
    if not all(map(_is_installed, MODULES[extra])):
        raise PreconditionError(
            f"{feature} needs the `{extra}` extra; in Endcap's folder, run: pip install '.[{extra}]'"
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent is missing.
        return False
