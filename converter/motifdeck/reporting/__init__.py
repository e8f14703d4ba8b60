"""The HTML report (docs/reports.md)."""
