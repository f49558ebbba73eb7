"""The terminal table, the written report and the MLflow view."""
