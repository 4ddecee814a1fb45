"""The evidence for a diagnosis as HTML: a part of a page, or a self-contained report."""

from spallwatch.report.document import Report

__all__ = ["Report"]
