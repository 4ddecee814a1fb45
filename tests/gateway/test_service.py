"""Two gateways on real Kafka and PostgreSQL, in front of the other six services."""

import pytest
import yaml

from spallwatch.v1.diagnosis_pb2 import STATE_UNKNOWN
from spallwatch.v1.plant_pb2 import Alarm, AlarmEvent
from tests.fixtures.local_plant import PLANT, Client, capture, eventually

pytestmark = [pytest.mark.kafka, pytest.mark.postgres]
TOKEN = "writer-0123456789abcdef"


def test_replicas_share_alarms_commands_and_taught_cases(cluster, postgres, tmp_path):
    (plant_file := tmp_path / "plant.yaml").write_text(yaml.safe_dump(PLANT))
    url = postgres.new_database()
    cluster.environment |= {
        "SPALLWATCH_PLANT": str(plant_file),
        "SPALLWATCH_DATABASE_URL": url,
        "SPALLWATCH_WRITE_TOKENS": TOKEN,
        "SPALLWATCH_LOG_LEVEL": "DEBUG",
    }
    early = cluster.add("gateway")
    eventually(lambda: "spallwatch migrate" in early.log.read_text(), 120)
    assert not early.ready()
    cluster.start()
    eventually(early.ready, 120)
    first, second = (
        Client(f"127.0.0.1:{replica.grpc_port}", TOKEN)
        for replica in cluster.replicas
        if replica.service == "gateway"
    )

    alarm = first.raise_alarm("other")
    cursor = first.ListAlarms().cursor
    acknowledged = first.AcknowledgeAlarm(alarm_id=alarm.alarm_id, user="ada")
    assert acknowledged.status == Alarm.STATUS_ACKNOWLEDGED
    case = first.TeachCase(alarm_id=alarm.alarm_id, label="loose coupling")
    assert early.end(15) == 0

    assert next(second.WatchAlarms(cursor=cursor)).event.type == AlarmEvent.TYPE_ACKNOWLEDGED
    assert second.ListCases().cases == [case]
    hours = iter(range(20, 1000))

    def next_diagnosis():
        (capture_id,) = second.Publish(capture(next(hours), "other")).capture_ids

        def complete():
            (latest,) = second.ListDiagnoses(page_size=1).diagnoses
            return latest.capture.capture_id == capture_id and not latest.partial and latest

        return eventually(complete)

    eventually(lambda: next_diagnosis().faults == ["loose coupling"])
    assert second.ForgetCase(case_id=case.case_id).existed and not second.ListCases().cases
    eventually(lambda: next_diagnosis().state == STATE_UNKNOWN)

    password = url.split(":")[2].partition("@")[0]
    for replica in cluster.replicas:
        assert TOKEN not in (log := replica.log.read_text()) and password not in log
