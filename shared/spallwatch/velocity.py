"""Overall velocity and its ISO 10816-3 zone."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from spallwatch.errors import InputError
from spallwatch.units import ACCELERATION_IN_MM_S2, VELOCITY_IN_MM_S

# The A/B, B/C and C/D limits in mm/s.
ISO_CLASSES = {
    "group1-rigid": (2.3, 4.5, 7.1),
    "group1-flexible": (3.5, 7.1, 11.0),
    "group2-rigid": (1.4, 2.8, 4.5),
    "group2-flexible": (2.3, 4.5, 7.1),
}


def zone_limits(iso_class: str) -> tuple[float, ...]:
    """The limits of a class, or the user's own three written as `1.4,2.8,4.5`."""
    try:
        limits = ISO_CLASSES.get(iso_class.strip().lower()) or tuple(
            float(limit) for limit in iso_class.split(",")
        )
    except ValueError:
        limits = ()
    if len(limits) != 3 or not 0 < limits[0] < limits[1] < limits[2]:
        raise InputError(
            f"the ISO class {iso_class!r} is not one of {', '.join(ISO_CLASSES)}, "
            "nor three rising limits in mm/s such as 1.4,2.8,4.5"
        )
    return limits


def zone(velocity_mm_s: float, limits_mm_s: Sequence[float]) -> str:
    """A value on a limit is in the lower zone."""
    return "ABCD"[bisect_left(limits_mm_s, velocity_mm_s)]


def velocity_rms_mm_s(
    spectrum: np.ndarray, bin_hz: float, unit: str, rpm: float | None
) -> float | None:
    """RMS over 10-1,000 Hz, or from 2 Hz below 600 rpm; None without a unit.

    `spectrum` (bins,) is one-sided and scaled so that its squared magnitudes sum to the variance.
    """
    low_hz = 2.0 if rpm is not None and 0 < rpm < 600 else 10.0
    first = max(2, int(np.ceil(low_hz / bin_hz - 1e-6)) - 1)
    last = min(len(spectrum) - 2, int(1000.0 / bin_hz + 1e-6) + 1)
    if not unit or last < first:
        return None
    # A Hann window, applied as its three-bin kernel, keeps strong tones outside the band from
    # leaking to the low bins, which integration magnifies. It spreads a tone on the band's edge
    # over its neighbours, hence one more bin on each side.
    part = spectrum[first - 1 : last + 2].astype(np.complex128)
    power = np.abs(part[1:-1] - 0.5 * (part[:-2] + part[2:])) ** 2 / 1.5
    if unit in VELOCITY_IN_MM_S:
        return VELOCITY_IN_MM_S[unit] * float(np.sqrt(power.sum()))
    radians_s = 2 * np.pi * bin_hz * np.arange(first, last + 1)
    return ACCELERATION_IN_MM_S2[unit] * float(np.sqrt((power / radians_s**2).sum()))
