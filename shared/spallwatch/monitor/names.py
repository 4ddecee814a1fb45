"""Alarms and their times as users' scripts read them."""

import hashlib
import json
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from spallwatch.v1.plant_pb2 import Alarm, AlarmEvent, Severity


def enum_name(enum: Any, value: int) -> str:
    """`enum_name(Alarm.Kind, Alarm.KIND_BEARING)` is `bearing`."""
    return enum.Name(value).partition("_")[2].lower()


def event_as_dict(event: AlarmEvent) -> dict[str, Any]:
    alarm = event.alarm
    return {
        "event": enum_name(AlarmEvent.Type, event.type),
        "kind": enum_name(Alarm.Kind, alarm.kind),
        "alarm_id": alarm.alarm_id,
        "machine": alarm.machine,
        "point": alarm.point,
        "faults": list(alarm.faults),
        "severity": enum_name(Severity, alarm.severity),
        "time": event.time.ToJsonString(),
        "channel": alarm.channel,
        "reason": alarm.close_reason or alarm.reason,
    }


def stable_id(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def seconds(time: Timestamp) -> float:
    return time.seconds + time.nanos / 1e9


def timestamp(time_s: float) -> Timestamp:
    whole, micros = divmod(round(time_s * 1e6), 10**6)
    return Timestamp(seconds=whole, nanos=micros * 1000)
