"""Measures a window, and tells a failed sensor from a machine before any detector looks."""

from dataclasses import dataclass

import numpy as np

from spallwatch.signals.spectrum import Spectrum, spectrum_of
from spallwatch.signals.velocity import velocity_rms_mm_s
from spallwatch.v1.diagnosis_pb2 import STATE_SENSOR_FAULT, Indicators

# Fewer samples than this say nothing of a sensor.
_LEAST_SAMPLES = 64
_HEAVY_CLIPPING = 0.02


@dataclass(frozen=True)
class Signal:
    """A window that a sound sensor may have recorded, with no mean and an RMS of 1."""

    samples: np.ndarray
    spectrum: Spectrum


def examine(samples: np.ndarray, indicators: Indicators) -> Signal | None:
    """Fill in the levels. If the sensor failed, fill in the state too and return None."""
    facts, levels = indicators.id.capture, indicators.levels
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite(low + high):
        bad = np.flatnonzero(~np.isfinite(samples))
        first = indicators.id.first_sample + int(bad[0])
        return _failed(
            indicators,
            f"sample {first + 1:,} (index {first}, at {first / facts.sample_rate_hz:.3f} s) is "
            f"{samples[bad[0]]}: the signal has non-finite samples",
        )
    levels.mean, levels.rpm = low, facts.rpm
    if low == high:
        return _failed(indicators, f"flat line: every sample {_span(indicators)} is {low:g}")

    # Scaling first keeps any level within float32's range.
    middle, reach = np.float32((low + high) / 2), max((high - low) / 2, 1e-37)
    centred = samples - middle
    centred *= np.float32(1 / reach)
    mean = centred.mean()
    centred -= mean
    squares = centred * centred
    variance = max(float(squares.mean()), 1e-30)
    levels.mean, levels.rms = float(middle) + float(mean) * reach, variance**0.5 * reach
    levels.peak = max(high - levels.mean, levels.mean - low)
    levels.kurtosis = float(squares @ squares) / len(samples) / variance**2
    if len(samples) < _LEAST_SAMPLES:
        return None
    centred *= np.float32(variance**-0.5)
    spectrum = spectrum_of(centred, facts.sample_rate_hz)

    if stuck := _stuck_share(samples, low, high):
        return _failed(indicators, f"flat line: {stuck:.0%} of the signal {_span(indicators)}")
    # In a shorter window the shaft's own tone looks like a ski slope.
    seconds = len(samples) / facts.sample_rate_hz
    if (seconds > 0.7 or seconds * facts.rpm / 60 > 12) and _has_ski_slope(spectrum):
        return _failed(
            indicators,
            f"ski slope {_span(indicators)}: a step or drift swamps the low frequencies, as when "
            "a sensor settles, overloads or has a loose cable",
        )
    rpm = facts.rpm if facts.HasField("rpm") else None
    velocity = velocity_rms_mm_s(spectrum, facts.unit, rpm)
    if velocity is not None:
        levels.velocity_rms_mm_s = velocity * levels.rms
    upper = spectrum.magnitude[int(min(1000 / spectrum.bin_hz, len(spectrum.magnitude) / 2)) :]
    levels.high_band_rms = float(upper @ upper) ** 0.5 * levels.rms

    if clipped := _clipped_share(samples, low, high):
        indicators.notes.append("the signal is clipped, so its levels read low")
        if clipped > _HEAVY_CLIPPING:
            indicators.instead_of_normal = STATE_SENSOR_FAULT
            indicators.reason = f"heavy clipping: {clipped:.0%} of the samples are at a limit"
    if period := _repeat_period(samples, 2 * 60 / rpm * facts.sample_rate_hz if rpm else 0):
        indicators.instead_of_normal = STATE_SENSOR_FAULT
        indicators.reason = f"the same {period:,} samples repeat exactly, as from a stuck buffer"
        indicators.notes.append(indicators.reason)
    return Signal(centred, spectrum)


def _failed(indicators: Indicators, reason: str) -> Signal | None:
    if indicators.id.samples >= _LEAST_SAMPLES:
        indicators.state, indicators.reason = STATE_SENSOR_FAULT, reason
    return None


def _span(indicators: Indicators) -> str:
    window, rate_hz = indicators.id, indicators.id.capture.sample_rate_hz
    start_s = window.first_sample / rate_hz
    return f"from {start_s:.2f} to {start_s + window.samples / rate_hz:.2f} s"


def _stuck_share(samples: np.ndarray, low: float, high: float) -> float:
    """The share of the window in its longest run of one value, if no live sensor gives that."""
    same = samples[1:] == samples[:-1]
    least = max(len(samples) // 20, _LEAST_SAMPLES)
    if np.count_nonzero(same) < least:
        return 0.0
    longest = int(np.diff(np.flatnonzero(np.concatenate([[True], ~same, [True]]))).max())
    return longest / len(samples) if longest >= least else 0.0


def _clipped_share(samples: np.ndarray, low: float, high: float) -> float:
    """The share of samples at a limit, where more sit on it than just inside it."""
    margin = (high - low) / 20
    clipped = 0
    for at_limit, near in ((samples == high, high - margin), (samples == low, low + margin)):
        count = int(np.count_nonzero(at_limit))
        if count > 4 + len(samples) // 5000:
            beyond = samples > near if near > (low + high) / 2 else samples < near
            clipped += count if 2 * count > np.count_nonzero(beyond) else 0
    return clipped / len(samples)


def _has_ski_slope(spectrum: Spectrum) -> bool:
    """Broad low-frequency content that falls steeply and is a large part of the signal.

    A slow shaft's tones can be as low, but they are narrow and do not peak at the very bottom.
    """
    edge = max(6, int(5 / spectrum.bin_hz))
    power = spectrum.magnitude[1 : 40 * edge] ** 2
    slope = power[:edge]
    if len(power) < 20 * edge or slope.sum() < 0.015 or slope[:2].max() < 0.5 * slope.max():
        return False
    return bool(np.median(slope) > max(30 * np.median(power[10 * edge :]), 1e-3 / edge))


def _repeat_period(samples: np.ndarray, least: float) -> int:
    """The period at which the samples repeat exactly, if it is longer than any tone's."""
    start = int(np.argmax(samples[:256]))
    for at in np.flatnonzero(samples[start + 1 : -256] == samples[start])[:200] + 1:
        if samples[start + at + 1] == samples[start + 1] and np.array_equal(
            samples[at : at + 256], samples[:256]
        ):
            long_enough = at > max(least, 512)
            return int(at) if long_enough and np.array_equal(samples[at:], samples[:-at]) else 0
    return 0
