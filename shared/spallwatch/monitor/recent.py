"""The latest captures of a channel, kept in order of capture time whenever they arrive."""

from bisect import bisect_left
from typing import TypeVar

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from spallwatch.v1.plant_pb2 import MonitorState

Item = TypeVar("Item", MonitorState.Check, MonitorState.Reading)

# A capture older than this many of its channel is history: it is stored, but changes no alarm.
REMEMBERED_CAPTURES = 12


def place(recent: RepeatedCompositeFieldContainer[Item], time_s: float) -> int:
    """How many of `recent` are earlier."""
    return bisect_left(recent, time_s, key=lambda item: item.time_s)


def remember(recent: RepeatedCompositeFieldContainer[Item], item: Item) -> bool:
    """False, and nothing is changed, if its capture is there already or is too old."""
    index = place(recent, item.time_s)
    if index == 0 and len(recent) == REMEMBERED_CAPTURES:
        return False
    if index < len(recent) and recent[index].time_s == item.time_s:
        return False
    recent.insert(index, item)
    del recent[:-REMEMBERED_CAPTURES]
    return True
