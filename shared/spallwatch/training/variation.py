"""Varies a user's few seconds of signal, as another day would or as another fault would.

`vary` keeps the class: a slightly different speed and load. `distort` loses it: resonances move,
grow and fade. Both return `length` samples, and read up to `REACH` times as many.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d

REACH = 1.2
_SPEED = 0.04
_NEPERS = np.log(10) / 20  # in a decibel
_RESONANCE_WIDTH = 0.005  # in cycles a sample, as are all frequencies here


def add_noise(samples: np.ndarray, snr_db: float, rng: np.random.Generator) -> np.ndarray:
    level = samples.std() * np.float32(10 ** (-snr_db / 20))
    return samples + level * rng.standard_normal(len(samples), np.float32)


def vary(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Lines move with the speed while resonances stay, and some tones grow or fade.

    The speed does not change if there are no samples to spare.
    """
    change = rng.uniform(-_SPEED, _SPEED) if len(samples) > length else 0
    spectrum, ratio = _played_faster(samples, length, 1 + change)
    at = fft.rfftfreq(length)
    floor = gaussian_filter1d(np.log(np.abs(spectrum) + 1e-30), _RESONANCE_WIDTH * length)
    gain = np.interp(at * ratio, at, floor) - floor + rng.uniform(0, 1.4) * _ripple(at, 24, rng)
    for _ in range(rng.integers(8)):
        tone = np.exp(-0.5 * ((at - rng.uniform(0, 0.5)) / rng.uniform(0.001, 0.004)) ** 2)
        gain += rng.normal(4, 7) * _NEPERS * tone
    return fft.irfft(spectrum * np.exp(gain), length).astype(np.float32)


def distort(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    shift = rng.choice([-1, 1]) * rng.uniform(0.03, REACH - 1) if rng.random() < 0.3 else 0
    spectrum, _ = _played_faster(samples, length, 1 + shift)
    gain = rng.uniform(3.5, 8) * _ripple(fft.rfftfreq(length), int(rng.integers(5, 20)), rng)
    return fft.irfft(spectrum * np.exp(gain), length).astype(np.float32)


def _played_faster(samples: np.ndarray, length: int, ratio: float) -> tuple[np.ndarray, float]:
    """The spectrum of `length` samples played at about `ratio`, and the exact ratio."""
    taken = samples[: round(length * ratio)]
    spectrum = fft.rfft(taken - taken.mean())[: length // 2 + 1]
    return np.pad(spectrum, (0, length // 2 + 1 - len(spectrum)), "reflect"), len(taken) / length


def _ripple(at: np.ndarray, knots: int, rng: np.random.Generator) -> np.ndarray:
    """A smooth, random log gain with a spread of 1 dB."""
    ripple = np.interp(at, np.linspace(0, 0.5, knots), rng.normal(size=knots))
    return ripple * (_NEPERS / ripple.std())
