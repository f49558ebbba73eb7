"""A study as MLflow shows it. Only the child process (`child.py`) imports MLflow."""

from promptablate.reports.mlflow.view import MlflowView

__all__ = ["MlflowView"]
