import json
import signal

import numpy as np
import pytest

from spallwatch.v1.diagnosis_pb2 import Window
from spallwatch.v1.transport_pb2 import Gap
from spallwatch_services.runtime.records import Record
from spallwatch_services.runtime.topics import CAPTURES, RESULTS, WINDOWS
from tools.kafka import load
from tools.kafka.cluster import wait_for

pytestmark = pytest.mark.kafka
T0 = 1_700_000_000


def chunk(point, number):
    samples = np.arange(6000) + 6000 * number
    return load.capture("m", T0 + number / 2, samples, point=point, stream=True)


def cuts(bus):
    facts = [window.id.capture for window in load.values(bus, WINDOWS, Window)]
    return sorted((one.point, one.time.ToMilliseconds() - 1000 * T0, one.samples) for one in facts)


def test_a_restart_in_mid_window_cuts_each_stream_where_it_would_have(bus, cluster):
    # The commit stands at "slow"'s first chunk, in the middle of a window that "fast" has finished.
    order = [
        ("fast", 0),
        ("fast", 1),
        ("slow", 0),
        *(("fast", n) for n in range(2, 9)),
        ("slow", 1),
    ]
    for point, number in order:
        bus.publish(chunk(point, number))
    cluster.start("acquisition")
    wait_for(lambda: len(cuts(bus)) == 2)
    assert cluster.remove(cluster["acquisition"], signal.SIGTERM) == 0

    for point, number in [("slow", 2), ("slow", 3), *(("fast", n) for n in (8, 9, 10, 11))]:
        bus.publish(chunk(point, number))
    cluster.start("acquisition")
    wait_for(lambda: len(cuts(bus)) >= 4)
    whole = [("fast", 0), ("fast", 2000), ("fast", 4000), ("slow", 0)]
    assert cuts(bus) == [(*cut, 24_000) for cut in whole]
    assert not load.values(bus, RESULTS, Gap)


def test_a_capture_written_to_any_partition_without_key_or_header_is_taken(bus, cluster):
    for partition in range(bus.partitions):
        capture = load.capture("m", T0 + partition, np.arange(24_000))
        bus.send_records([Record(CAPTURES, None, capture.SerializeToString(), [], partition)])
    cluster.start("acquisition")
    wait_for(lambda: cuts(bus) == [("de", 1000 * n, 24_000) for n in range(bus.partitions)])


@pytest.mark.mqtt
def test_mqtt_and_the_drop_folder_feed_the_topic(bus, cluster, mosquitto, tmp_path):
    (point := tmp_path / "drop/m/dropped").mkdir(parents=True)
    np.save(point / "20231114T221320Z_12kHz_1800rpm.npy", np.sin(np.arange(24_000)))
    cluster.environment |= {
        "SPALLWATCH_FOLDER_PATH": str(tmp_path / "drop"),
        "SPALLWATCH_FOLDER_SETTLE_S": "0.1",
        "SPALLWATCH_MQTT_HOST": "127.0.0.1",
        "SPALLWATCH_MQTT_PORT": str(mosquitto.port),
    }
    cluster.start("acquisition")
    wait_for(lambda: "subscribed" in cluster["acquisition"].log.read_text())
    payload = {"time": T0, "sample_rate_hz": 12_000, "rpm": 1800, "samples": [*range(24_000)]}
    mosquitto.send("spallwatch/m/sent", json.dumps(payload))
    wait_for(lambda: len(cuts(bus)) >= 2)
    assert cuts(bus) == [("dropped", 0, 24_000), ("sent", 0, 24_000)]
