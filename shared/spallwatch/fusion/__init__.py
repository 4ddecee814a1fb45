"""Joins the detectors' verdicts on every window of a capture into one diagnosis."""

from spallwatch.fusion.diagnosis import fuse

__all__ = ["fuse"]
