"""The report as one HTML page that loads nothing else."""

from promptablate.reports.page.render import page

__all__ = ["page"]
