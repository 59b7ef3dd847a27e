"""Sales forecasts from a trained artifact. Training builds its features and its grid with these same modules."""
