"""Ranks the products to offer with a product, a cart or a customer."""

from endcap_services.predictors.bundles.predictor import BundlePredictor
from endcap_services.predictors.bundles.reasons import Reason

__all__ = ["BundlePredictor", "Reason"]
