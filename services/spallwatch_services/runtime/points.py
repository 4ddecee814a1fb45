"""Captures and taught cases against the plant file as it now stands."""

from contextlib import suppress

import numpy as np

from spallwatch.plant.assets import Plant, Point, UnmappedError
from spallwatch.v1.diagnosis_pb2 import TaughtCase
from spallwatch.v1.transport_pb2 import Capture


def find_point(plant: Plant | None, machine: str, point: str, model: str = "") -> Point:
    """Raises `UnmappedError`. Without a plant file any point exists, and has `model`."""
    return plant.point(machine, point) if plant else Point(machine, point, model=model)


def run_signal(capture: Capture) -> bool | None:
    return capture.running if capture.HasField("running") else None


def check_fit(capture: Capture, point: Point) -> None:
    """Raise the `InputError` that acquisition would, while the sender can still be told."""
    point.admit(capture.facts, np.zeros(1), run_signal(capture))


def use_present_model(case: TaughtCase, plant: Plant | None, model: str) -> None:
    """The model that a case was taught under may since have been moved or replaced."""
    facts = case.capture
    facts.model = model
    with suppress(UnmappedError):
        facts.model = find_point(plant, facts.machine, facts.point, model).model
