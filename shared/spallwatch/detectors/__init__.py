"""The three detectors behind one interface, and the stage that runs one of them."""

from spallwatch.detectors.scorer import DETECTORS, Scorer
from spallwatch.detectors.taught import CaseBook

__all__ = ["DETECTORS", "CaseBook", "Scorer"]
