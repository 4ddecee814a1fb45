"""Bearings that can be given by designation. Every entry names where its figures come from."""

from dataclasses import dataclass

from spallwatch.bearings import Geometry
from spallwatch.errors import InputError
from spallwatch.v1.diagnosis_pb2 import Orders


@dataclass(frozen=True)
class Entry:
    geometry: Geometry
    source: str


_CWRU = "Case Western Reserve University Bearing Data Center"

CATALOGUE = {
    "6205": Entry(Geometry(9, 0.3126, 1.537), f"SKF 6205-2RS JEM; {_CWRU}"),
    "6203": Entry(Geometry(8, 0.2656, 1.122), f"SKF 6203-2RS JEM; {_CWRU}"),
}


def catalogue_orders(designation: str) -> Orders:
    entry = CATALOGUE.get(designation.strip().upper())
    if entry is None:
        raise InputError(
            f"bearing {designation!r} is not in the catalogue ({', '.join(CATALOGUE)}): "
            "give its orders instead"
        )
    return entry.geometry.orders()
