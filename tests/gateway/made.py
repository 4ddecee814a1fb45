"""Results as the stages would make them."""

import contextlib

import grpc
import pytest

from spallwatch.v1.diagnosis_pb2 import Diagnosis
from spallwatch.v1.plant_pb2 import MonitorUpdate


def diagnosis(name, time_s=0, machine="pump", point="de", state="STATE_NORMAL", **fields):
    facts = {"capture_id": name, "machine": machine, "point": point, "time": {"seconds": time_s}}
    return Diagnosis(capture=facts, state=state, **fields)


def event(alarm_id, kind="opened", machine="pump", **alarm):
    status = {"opened": "OPEN", "escalated": "OPEN"}.get(kind, kind.upper())
    alarm = {"alarm_id": alarm_id, "machine": machine, "status": f"STATUS_{status}"} | alarm
    made = {"event_id": f"{alarm_id} {kind}", "type": f"TYPE_{kind.upper()}", "alarm": alarm}
    return MonitorUpdate(events=[made])


def status(machine, state, severity="UNSPECIFIED", **point):
    point = {"point": "de", "state": f"STATE_{state}"} | point
    return MonitorUpdate(
        status={"machine": machine, "state": f"STATE_{state}", "points": [point]}
        | {"severity": f"SEVERITY_{severity}"}
    )


@contextlib.contextmanager
def refused(code, words=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code().name == code, caught.value.details()
    assert words in caught.value.details()
