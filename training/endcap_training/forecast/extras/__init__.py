"""Models that need an optional library. Each module has `fit(lessons, seed)`, which returns a Regressor.

Servers never run them: their forecasts reach callers through the precomputed grid.
"""
