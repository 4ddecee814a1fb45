"""Trains a model on a user's own labelled recordings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spallwatch.captures import Samples, fingerprint
from spallwatch.errors import InputError
from spallwatch.evaluation.measures import NORMAL, UNKNOWN
from spallwatch.model import Card
from spallwatch.training.examples import Example, read, tensors_of
from spallwatch.training.schedule import Progress, quiet
from spallwatch.training.trainer import Effort, train_model
from spallwatch.v1.diagnosis_pb2 import CaptureFacts
from spallwatch.views.orders_view import LEAST_TURNS, TURNS
from spallwatch.views.raw_view import WINDOW
from spallwatch.views.view import View

LEAST_SECONDS = 2.0
MOST_CLASSES = 64
EFFORT = Effort(
    openset_steps=400,
    openset_batch=32,
    confuse_every=2,
    box_steps=500,
    box_batch=16,
    cases=2000,
    filter_iterations=60,
    rejected_share=0.0,
)
_WINDOWS, _HELD_BACK_WINDOWS = 240, 60  # of each class
_HELD_BACK_SHARE = 0.3


@dataclass(frozen=True)
class Labelled:
    name: str
    label: str  # `normal` for the healthy class
    facts: CaptureFacts
    samples: Samples
    bearing_id: str = ""


def train_custom(
    recordings: Sequence[Labelled],
    view: str,
    folder: Path,
    seed: int = 0,
    progress: Progress = quiet,
    normal_label: str = NORMAL,
    effort: Effort = EFFORT,
) -> None:
    """Raises `InputError`, before any training, if the recordings are not enough."""
    card = custom_card(recordings, view, seed, normal_label)
    examples, held_back = draw_windows(recordings, card, seed, progress)
    train_model(card, examples, held_back, folder, effort, seed, progress)


def custom_card(recordings: Sequence[Labelled], view: str, seed: int, normal_label: str) -> Card:
    seconds: dict[str, float] = dict.fromkeys((each.label for each in recordings), 0.0)
    for each in recordings:
        seconds[each.label] += each.facts.samples / each.facts.sample_rate_hz
    if not 2 <= len(seconds) <= MOST_CLASSES:
        raise InputError(f"training needs 2 to {MOST_CLASSES} labels, and there are {len(seconds)}")
    if any(label.lower() == UNKNOWN for label in seconds):
        raise InputError(
            "`unknown` is what a model says of a class that it was never shown: rename that label"
        )
    if short := [
        f"{label!r} has {s:.2f} s" for label, s in seconds.items() if s < LEAST_SECONDS - 0.005
    ]:
        raise InputError(f"each label needs {LEAST_SECONDS:g} s of signal, but {', '.join(short)}")
    labels = sorted(seconds, key=lambda label: (label != NORMAL, label))
    return Card(
        kind="custom",
        view=view,
        classes=[[] if label == NORMAL else [label] for label in labels],
        box_labels=labels,
        # The lowest rate, or the model could tell the classes apart by their bandwidth.
        sample_rate_hz=min(r.facts.sample_rate_hz for r in recordings) if view == "raw" else None,
        normal_label=normal_label,
        training={
            "source": "recordings",
            "seed": seed,
            "seconds": {label: round(seconds[label], 2) for label in labels},
            "recordings": sorted({fingerprint(each.samples) for each in recordings}),
            "bearings": sorted({each.bearing_id for each in recordings} - {""}),
        },
    )


def draw_windows(
    recordings: Sequence[Labelled], card: Card, seed: int, progress: Progress = quiet
) -> tuple[list[Example], list[Example]]:
    """Windows from the start of each recording to train on, and from its end to hold back."""
    rng, view = np.random.default_rng(seed), card.make_view()
    per_label = Counter(each.label for each in recordings)
    examples: list[Example] = []
    held_back: list[Example] = []
    for done, recording in enumerate(recordings, 1):
        facts = recording.facts
        if refusal := view.refusal(facts, min(facts.samples, view.window_samples(facts) or 0)):
            raise InputError(f"{recording.name}: {refusal}")
        least, most = _window_lengths(card, view, facts)
        split = facts.samples - max(int(_HELD_BACK_SHARE * facts.samples), least + least // 8)
        if split < least:
            needed_s = 2.2 * least / facts.sample_rate_hz
            raise InputError(
                f"{recording.name}: too short to train on one part and calibrate on another; "
                f"it must be at least {needed_s:.2f} s long"
            )
        answer = card.box_labels.index(recording.label)
        for into, count, first, last in (
            (examples, _WINDOWS, 0, split),
            (held_back, _HELD_BACK_WINDOWS, split, facts.samples),
        ):
            for _ in range(-(-count // per_label[recording.label])):
                length = rng.integers(least, min(most, last - first) + 1)
                start = rng.integers(first, last - length + 1)
                window = np.asarray(recording.samples[start : start + length], np.float32)
                into.append(_example(view, recording, window, answer))
        progress("Reading", done / len(recordings))
    return examples, held_back


def _window_lengths(card: Card, view: View, facts: CaptureFacts) -> tuple[int, int]:
    """The shortest and longest window to train on, as they vary in use."""
    ideal = view.window_samples(facts) or WINDOW
    if card.view == "raw":
        return ideal, ideal * 5 // 4
    return min(ideal * 3 // 4, max(ideal * (LEAST_TURNS + 1) // TURNS, facts.samples // 4)), ideal


def _example(view: View, recording: Labelled, window: np.ndarray, answer: int) -> Example:
    indicators, reading = read(view, recording.facts, window)
    if reading is None:
        raise InputError(f"{recording.name} cannot be trained on: {indicators.reason}")
    tensors = tensors_of(view, reading)
    return Example(tensors, answer, energy_box(tensors["tfr"][0], answer + 1))


def energy_box(tfr: np.ndarray, label: int) -> np.ndarray:
    """(1, 5): a box over the whole duration, on the twelve rows that hold the most energy."""
    rows, columns = tfr.shape
    energy = np.convolve(np.square(tfr, dtype=np.float32).sum(axis=1), np.hanning(15), "same")
    centre = np.clip(energy.argmax() + 0.5, 6, rows - 6)
    return np.array([[0, centre - 6, columns, centre + 6, label]], np.float32)
