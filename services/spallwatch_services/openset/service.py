"""`spallwatch serve openset`"""

from spallwatch_services.runtime.detector import serve_detector as serve

__all__ = ["serve"]
