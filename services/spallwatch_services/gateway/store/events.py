"""The log of alarm events: each once, in one order, read from a cursor."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from grpc import StatusCode

from spallwatch.errors import InputError
from spallwatch.v1.plant_pb2 import AlarmEvent
from spallwatch_services.gateway.errors import ApiError
from spallwatch_services.gateway.store.database import upsert
from spallwatch_services.gateway.store.tables import alarm_events, alarms, event_log, now_us

_IN_ORDER = sa.select(*alarm_events.c["sequence", "message"]).order_by(alarm_events.c.sequence)
_FOLLOWING = _IN_ORDER.where(alarm_events.c.sequence > sa.bindparam("after")).limit(500)
_CURSOR_LOST = (
    "the cursor is from another database, or older than the events kept: "
    "call ListAlarms and watch from its cursor"
)


@dataclass(frozen=True)
class Span:
    """The events from `expired` + 1 to `head` of the log named `log`."""

    log: str
    expired: int
    head: int

    def cursor(self, sequence: int) -> str:
        return f"{self.log}-{sequence}"

    def sequence(self, cursor: str) -> int:
        """Where to go on from. Refuses a cursor after which events could be missing."""
        if not cursor:
            return self.expired
        if not (match := re.fullmatch(r"([0-9a-f]{8})-([0-9]{1,18})", cursor)):
            raise InputError("the cursor is not one that WatchAlarms or ListAlarms gave")
        if match[1] != self.log or not self.expired <= int(match[2]) <= self.head:
            raise ApiError(StatusCode.OUT_OF_RANGE, _CURSOR_LOST)
        return int(match[2])


def span(connection: sa.Connection) -> Span:
    return Span(*connection.execute(sa.select(event_log)).one())


def append(connection: sa.Connection, events: Sequence[AlarmEvent]) -> None:
    """Log the events that are new, and bring their alarms up to date."""
    if not events:
        return
    # The row stays locked until the commit, so events become visible in the order of their
    # numbers. With a database sequence, a watcher could pass a number that is committed later.
    head = connection.execute(sa.select(event_log.c.head).with_for_update()).scalar_one()
    unique = {event.event_id: event for event in events}
    seen = set(
        connection.scalars(sa.select(alarm_events.c.id).where(alarm_events.c.id.in_(unique)))
    )
    new = [event for event in unique.values() if event.event_id not in seen]
    event_rows, alarm_rows = [], []
    for sequence, event in enumerate(new, head + 1):
        alarm = event.alarm
        both = {"machine": alarm.machine, "capture_id": alarm.capture_id, "stored_at": now_us()}
        event_rows.append(
            both
            | {"id": event.event_id, "sequence": sequence, "alarm_id": alarm.alarm_id}
            | {"message": event.SerializeToString()}
        )
        alarm_rows.append(
            both
            | {"id": alarm.alarm_id, "time": alarm.opened_at.ToMicroseconds()}
            | {"kind": alarm.kind, "status": alarm.status, "message": alarm.SerializeToString()}
        )
    upsert(connection, alarm_events, event_rows)
    upsert(connection, alarms, alarm_rows)
    connection.execute(event_log.update().values(head=head + len(new)))


def following(connection: sa.Connection, after: int) -> list[tuple[int, AlarmEvent]]:
    """The next few events, with their numbers."""
    rows = connection.execute(_FOLLOWING, {"after": after}).all()
    if rows and rows[0].sequence != after + 1:
        raise ApiError(StatusCode.OUT_OF_RANGE, _CURSOR_LOST)
    return [(sequence, AlarmEvent.FromString(message)) for sequence, message in rows]


def of_alarm(connection: sa.Connection, alarm_id: str) -> list[AlarmEvent]:
    rows = connection.execute(_IN_ORDER.where(alarm_events.c.alarm_id == alarm_id))
    return [AlarmEvent.FromString(row.message) for row in rows]
