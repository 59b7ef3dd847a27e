"""Sales forecasts, from daily or monthly sales."""
