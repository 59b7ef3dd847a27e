"""Estimates a price from a description."""

from endcap_services.predictors.prices.predictor import Estimates, PricePredictor

__all__ = ["Estimates", "PricePredictor"]
