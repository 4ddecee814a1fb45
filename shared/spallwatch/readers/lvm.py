"""LabVIEW measurement files, through lvm_read."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import lvm_read
import numpy as np

from spallwatch.errors import InputError
from spallwatch.readers.cells import read_text
from spallwatch.readers.columns import with_roles
from spallwatch.readers.recording import Channel, Lazy
from spallwatch.readers.timing import roundest

_SAME_IN_EVERY_SEGMENT = ("Channel names", "Delta_X", "Y_Unit_Label")


def read(path: Path) -> list[Channel]:
    # lvm_read.read would unpickle a neighbouring file, and write one.
    lvm = lvm_read.read_str(read_text(path).rstrip("\n") + "\n")
    segments = [lvm[number] for number in range(lvm["Segments"])]
    first = segments[0]
    for segment in segments:
        if "data" not in segment:
            raise InputError("a segment has no header of its own, or no samples")
        if len(segment["data"]) < np.nanmax(segment.get("Samples", [0])):
            raise InputError(
                f"it is cut short: a segment states {np.nanmax(segment['Samples']):,.0f} samples "
                f"and holds {len(segment['data']):,}"
            )
        for key in _SAME_IN_EVERY_SEGMENT:
            if str(segment.get(key)) != str(first.get(key)):
                raise InputError(f"its segments differ in {key}: split the file")
    names = [name for name in first["Channel names"] if name != "Comment"]
    values = np.concatenate([segment["data"][:, : len(names)] for segment in segments])
    notes = (f"its {len(segments)} segments are joined",) if len(segments) > 1 else ()
    # The header's lists start at the file's second column; so do the data, without an X column.
    shift = 0 if lvm.get("X_Columns") == "No" else 1
    channels = []
    for index, name in enumerate(names):
        samples = Lazy.of(path, values[:, index])
        if name == "X_Value":
            channels.append(Channel(name, samples, unit="s", role="time"))
        elif str(_entry(first, "X_Dimension", index - shift)).lower().startswith("freq"):
            channels.append(Channel(name, samples, problem="it holds a spectrum, not a waveform"))
        else:
            unit = _entry(first, "Y_Unit_Label", index - shift) or ""
            channels.append(Channel(name, samples, unit=unit, notes=notes))
    # The X column, where there is one, gives the rate more exactly than the rounded step.
    return [
        _with_step(channel, _entry(first, "Delta_X", index - shift))
        if channel.role == "signal" and channel.sample_rate_hz in (None, 1)
        else channel
        for index, channel in enumerate(with_roles(channels))
    ]


def _entry(segment: dict[str, Any], key: str, index: int) -> Any:
    return dict(enumerate(segment.get(key, []))).get(index)


def _with_step(channel: Channel, step_s: float | None) -> Channel:
    """LabVIEW rounds the step to six decimals or seven digits, and writes 1 if it has none."""
    if not step_s or not 0 < step_s < 1:
        return replace(channel, sample_rate_hz=None)
    tolerance = 5e-7 / step_s if round(step_s, 6) == step_s else 5e-7
    rate_hz = float(f"{1 / step_s:.12g}")
    if not rate_hz.is_integer():
        rate_hz = roundest(rate_hz, tolerance)
    return replace(channel, sample_rate_hz=rate_hz, rate_tolerance=2 * tolerance)
