"""Diagnosis of rolling bearings from vibration."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spallwatch.api import diagnose
    from spallwatch.bearings import Geometry
    from spallwatch.errors import InputError
    from spallwatch.result import Result

__all__ = ["Geometry", "InputError", "Result", "diagnose"]

_MODULES = {"Geometry": "bearings", "InputError": "errors", "Result": "result", "diagnose": "api"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `spallwatch --help` does not wait for NumPy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
