"""All that runs offline: reading exports, fitting, evaluating, and answering whole files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from endcap_training.bundles.item2vec_estimator import Item2VecWrapped

__all__ = ["Item2VecWrapped"]


def __getattr__(name: str) -> Any:
    """Imports gensim and scikit-learn only for those who ask for the estimator."""
    if name == "Item2VecWrapped":
        from endcap_training.bundles.item2vec_estimator import Item2VecWrapped

        return Item2VecWrapped
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
