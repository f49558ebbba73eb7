"""Trials in, scores and verdicts out. Imports neither DSPy nor MLflow."""
