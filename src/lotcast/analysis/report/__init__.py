"""One self-contained HTML page about a model."""

from lotcast.analysis.report.page import GateOutcome, render_report, write_report

__all__ = ["GateOutcome", "render_report", "write_report"]
