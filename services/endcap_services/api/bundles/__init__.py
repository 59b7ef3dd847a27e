"""BundleService: the model's rankings, made into offers that a shop can sell today."""

from endcap_services.api.bundles.handlers import Api

__all__ = ["Api"]
