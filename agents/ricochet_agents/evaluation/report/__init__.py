"""An evaluation as one self-contained HTML page."""

from ricochet_agents.evaluation.report.page import report_html

__all__ = ["report_html"]
