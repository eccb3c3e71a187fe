"""One self-contained HTML page about a model."""

from lotcast.report.page import Standing, render_report, write_report

__all__ = ["Standing", "render_report", "write_report"]
