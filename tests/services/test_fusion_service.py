"""Fusion on Faust and real Kafka, with a test for each way in which Faust loses messages."""

import asyncio
import signal
import sys

import pytest
from kafka.admin import ConfigResource

from spallwatch.v1.diagnosis_pb2 import Diagnosis, Indicators
from spallwatch.v1.fusion_pb2 import FusionSnapshot
from spallwatch.v1.plant_pb2 import MonitorUpdate
from spallwatch_services.acquisition.stage import Acquisition
from spallwatch_services.fusion.service import make_app
from spallwatch_services.fusion.stage import Fusion
from spallwatch_services.runtime import admin
from spallwatch_services.runtime.detector import detector_stage
from spallwatch_services.runtime.records import Record, partition_of
from spallwatch_services.runtime.stage import Message
from spallwatch_services.runtime.topics import (
    CAPTURES,
    FINDINGS,
    FUSION_STATE,
    REPRESENTATIONS,
    RESULTS,
    TAUGHT_CASES,
)
from spallwatch_services.transform.stage import transform_stage
from tools.kafka import load
from tools.kafka.cluster import wait_for

pytestmark = pytest.mark.kafka
T0 = 1_700_000_000
MACHINES = {partition_of(name.encode(), 3): name for name in "abcdefghij"}.values()
BROKEN = """
from spallwatch_services.cli.main import main
from spallwatch_services.fusion.stage import Fusion
Fusion.__call__ = lambda *_: 1 / 0
main()
"""


def findings(hours):
    """Of a machine on each partition, with damage from its third hour on."""
    captures = [
        load.capture(name, T0 + 3600 * n, load.signal("outer" * (n > 1), 6)[900 * n :][:24_000])
        for n in hours
        for name in MACHINES
    ]
    sent = [Message(CAPTURES, "", one, received_s=T0 + 10**6) for one in captures]
    made = transform_stage(Acquisition(None)(sent))
    for name, topic in REPRESENTATIONS.items():
        made += detector_stage(name)([message for message in made if message.topic is topic])
    return [message for message in made if message.topic is FINDINGS]


def outcome(values):
    """Which diagnoses and alarm events there were, however often."""
    return {v.capture.capture_id for v in values if isinstance(v, Diagnosis) and not v.partial} | {
        event.event_id for v in values if isinstance(v, MonitorUpdate) for event in v.events
    }


def wait_for_calm_outcome(bus, log):
    expected = outcome([message.value for message in Fusion({})(log)])
    wait_for(lambda: outcome(load.values(bus, RESULTS, object)) >= expected)
    assert outcome(load.values(bus, RESULTS, object)) == expected
    return expected


def lag(bus):
    with admin.connected(bus.settings) as client:
        return sum(end - done for done, end in admin.positions(client, bus.settings, "fusion", 3))


def limit_size(bus, topic, size):
    resource = ConfigResource("TOPIC", bus.settings.topic(topic), {"max.message.bytes": str(size)})
    with admin.connected(bus.settings) as client:
        client.alter_configs([resource])


def test_fausts_traps_are_real(bus):
    """An agent's exception, a rejected send and a missing acknowledgement are all committed."""
    names = {name: bus.settings.topic(topic) for name, topic in REPRESENTATIONS.items()}
    bus.send_records(Record(t, b"k", b"v", [], 0) for t in REPRESENTATIONS.values() for _ in "123")

    def commits():
        with admin.connected(bus.settings) as client:
            [offsets] = client.list_group_offsets(bus.settings.group("fusion")).values()
        return {place.topic for place, position in offsets.items() if position.offset > 0}

    async def run():
        app = make_app(bus.settings)
        table = app.Table("state", partitions=3)

        @app.agent(app.topic(names["openset"]))
        async def raises(stream):
            async for _ in stream:
                raise RuntimeError("lost")

        @app.agent(app.topic(names["cases"]))
        async def is_rejected(stream):
            async for _ in stream:
                await app.topic(bus.settings.topic(TAUGHT_CASES)).send(value=b"no key")

        @app.agent(app.topic(names["tfr"]))
        async def forgets_the_first(stream):
            async for event in stream.noack().events():
                if event.message.offset:
                    event.ack()

        app.conf.stream_wait_empty = False
        await app.start()
        try:
            await asyncio.to_thread(wait_for, lambda: commits() >= {*names.values()}, 60, 1)
            with pytest.raises(TypeError, match="outside of stream"):
                table[b"from a timer"] = b""
        finally:
            await app.stop()

    asyncio.run(run())
    assert not load.values(bus, TAUGHT_CASES, object)


def test_an_exception_or_a_rejected_send_ends_the_process_and_loses_nothing(bus, cluster):
    bus.send(log := findings(range(8)))
    assert cluster.add("fusion", [sys.executable, "-c", BROKEN]).process.wait(120) == 1
    limit_size(bus, RESULTS, 100)
    bus.send(log[-3:])
    assert cluster.add("fusion").process.wait(120) == 1
    limit_size(bus, RESULTS, 10**6)
    cluster.add("fusion")
    wait_for(lambda: bus.send(log[-3:]) or load.values(bus, RESULTS, Diagnosis), every_s=1)
    assert len(wait_for_calm_outcome(bus, log)) > 8 * 3


def test_open_joins_and_alarms_move_between_workers_whatever_was_saved(bus, cluster):
    early, late = findings(range(4)), findings(range(4, 12))
    opening = [message for message in late if isinstance(message.value, Indicators)]
    answers = late[len(opening) :]

    # A drain saves the table, open joins included.
    bus.send(early + opening)
    cluster.start("fusion")
    wait_for(lambda: cluster["fusion"].metric("spallwatch_consumed_total") == len(early + opening))
    assert cluster.remove(cluster["fusion"]) == 0
    assert len(load.values(bus, FUSION_STATE, FusionSnapshot)) >= 3

    # Open joins do not hold up a rebalance, and the snapshot spares the new workers a replay.
    workers = [cluster.add("fusion"), cluster.add("fusion")]
    for worker in workers:
        wait_for(lambda one=worker: any(line.get("partitions") for line in one.logged()))
    bus.send(answers[:-6])
    wait_for(lambda: lag(bus) == 0)
    wait_for(lambda: all(worker.metric("spallwatch_consumed_total") for worker in workers))
    assert not any(one.metric("spallwatch_consumed_total", type="Indicators") for one in workers)

    # Now offsets are committed ahead of the table, and the owner of some of them dies.
    cluster.remove(workers[0], signal.SIGKILL)
    bus.send(answers[-6:])
    wait_for_calm_outcome(bus, early + late)
