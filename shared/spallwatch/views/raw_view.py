"""The view of the papers, for one labelled machine: no speed and no geometry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from spallwatch.checks import Signal
from spallwatch.signals.sparse_tfr import cut_frames
from spallwatch.v1.diagnosis_pb2 import CaptureFacts, Indicators
from spallwatch.views.signature import signature
from spallwatch.views.view import Reading

WINDOW = 2048
IMAGE_SIDE = 32
SPECTRUM_SAMPLES = 2000
FRAME, COLUMNS = 192, 16


@dataclass(frozen=True)
class RawView:
    sample_rate_hz: float
    tfr_points = 256

    def window_samples(self, facts: CaptureFacts) -> int:
        return int(np.ceil(WINDOW * max(facts.sample_rate_hz / self.sample_rate_hz, 1)))

    def refusal(self, facts: CaptureFacts, samples: int) -> str | None:
        if facts.sample_rate_hz < 0.999 * self.sample_rate_hz:
            return (
                f"too little bandwidth: the model was trained at {self.sample_rate_hz:,.0f} Hz and "
                f"this recording is at {facts.sample_rate_hz:,.0f} Hz, so record at the model's "
                "rate or higher"
            )
        if samples < self.window_samples(facts):
            return f"too short: it must be at least {WINDOW / self.sample_rate_hz:.3f} s long"
        return None

    def read(
        self, signal: Signal, indicators: Indicators, turn_times_s: Sequence[float] = ()
    ) -> Reading:
        samples = self._resampled(signal.samples, indicators.id.capture.sample_rate_hz)
        # A window can be up to twice the ideal length, so both its ends are read.
        images = cut_frames(samples, IMAGE_SIDE**2, 2)[0].reshape(2, IMAGE_SIDE, IMAGE_SIDE)
        ends = cut_frames(samples, SPECTRUM_SAMPLES, 2)[0]
        frames, hop = cut_frames(samples, FRAME, COLUMNS)
        return Reading(
            images=images,
            features=np.abs(fft.rfft(ends, norm="ortho")[:, 1:]).mean(axis=0),
            signature=signature(signal.spectrum, None),
            frames=frames,
            guides=np.empty((0, self.tfr_points // 2, COLUMNS), np.float32),
            first_column_s=FRAME / 2 / self.sample_rate_hz,
            column_step_s=hop / self.sample_rate_hz,
            row_step_hz=self.sample_rate_hz / self.tfr_points,
        )

    def tfr_images(self, tensors: np.ndarray) -> np.ndarray:
        """The TFR, and each row's frequency, which a convolution cannot otherwise know."""
        rows = np.linspace(-1, 1, tensors.shape[2], dtype=np.float32)[:, None]
        return np.concatenate([np.log1p(tensors), np.broadcast_to(rows, tensors.shape)], axis=1)

    def _resampled(self, samples: np.ndarray, rate_hz: float) -> np.ndarray:
        length = round(len(samples) * self.sample_rate_hz / rate_hz)
        if length >= len(samples):
            return samples
        samples = fft.irfft(fft.rfft(samples)[: length // 2 + 1], length)
        return samples / (samples.std() + np.float32(1e-12))
