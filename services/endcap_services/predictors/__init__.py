"""Artifact + request → answer, with NumPy and LightGBM alone. Evaluation, batch jobs and servers all call these."""
