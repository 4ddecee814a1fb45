"""Reading and watching alarms."""

from collections.abc import Iterator

from spallwatch.v1 import api_pb2 as api
from spallwatch.v1.plant_pb2 import Alarm
from spallwatch_services.gateway.api.context import Call
from spallwatch_services.gateway.api.listing import fetched, listed
from spallwatch_services.gateway.errors import not_found
from spallwatch_services.gateway.store import events
from spallwatch_services.gateway.store.tables import alarms

_ACTIVE = (Alarm.STATUS_OPEN, Alarm.STATUS_ACKNOWLEDGED, Alarm.STATUS_SHELVED)


def list_alarms(call: Call, request: api.ListAlarmsRequest) -> api.ListAlarmsResponse:
    # Before the list: an event between the two is then watched as well, rather than missed.
    span = call.read(events.span)
    response = api.ListAlarmsResponse(cursor=span.cursor(span.head))
    active = [alarms.c.status.in_(_ACTIVE)] if request.active_only else []
    return listed(call, request, alarms, response, *active)


def get_alarm(call: Call, request: api.GetAlarmRequest) -> api.AlarmHistory:
    with call.backend.database.reading() as connection:
        return api.AlarmHistory(
            alarm=fetched(connection, alarms, request.alarm_id, Alarm),
            events=events.of_alarm(connection, request.alarm_id),
        )


def watch_alarms(
    call: Call, request: api.WatchAlarmsRequest
) -> Iterator[list[api.WatchAlarmsResponse]]:
    """Endless batches. It never waits: after an empty batch the caller should."""
    plant = call.backend.plant
    if plant and request.machine and request.machine not in plant.machines:
        raise not_found("machine", request.machine)
    span = call.read(events.span)
    after = span.sequence(request.cursor)
    while True:
        with call.backend.database.reading() as connection:
            found = events.following(connection, after)
        batch = [
            api.WatchAlarmsResponse(cursor=span.cursor(sequence), event=event)
            for sequence, event in found
            if request.machine in ("", event.alarm.machine)
        ]
        after += len(found)
        if batch or not found:
            yield batch
