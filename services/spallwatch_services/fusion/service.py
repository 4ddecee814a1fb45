"""`spallwatch serve fusion`: Faust shares out the partitions, streams them and keeps the table."""

import asyncio
import logging
import tempfile
from contextlib import suppress
from itertools import groupby
from typing import Any

import faust
from google.protobuf.message import DecodeError

from spallwatch.v1.fusion_pb2 import FusionSnapshot
from spallwatch_services.fusion.partitions import Partition
from spallwatch_services.runtime.bus import DELIVERY_S, Bus
from spallwatch_services.runtime.records import MAX_RECORD_BYTES, Record
from spallwatch_services.runtime.settings import Settings
from spallwatch_services.runtime.topics import FINDINGS
from spallwatch_services.runtime.worker import COMMIT_EVERY_S, SESSION_S

log = logging.getLogger(__name__)

_BUFFERED_RECORDS = 2000
# The three detectors answer one batch within about this time of each other.
_GATHER_S = 0.02


def make_app(settings: Settings) -> faust.App:
    credentials: Any = None
    if settings.sasl:
        credentials = faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password.get_secret_value(),
            mechanism=settings.kafka_sasl_mechanism,
            ssl_context=settings.ssl_context(),
        )
    elif settings.tls:
        credentials = faust.SSLCredentials(settings.ssl_context())
    return faust.App(
        settings.group("fusion"),
        broker=[f"kafka://{host.strip()}" for host in settings.kafka_bootstrap.split(",")],
        broker_credentials=credentials,
        broker_session_timeout=SESSION_S,
        broker_heartbeat_interval=1,
        broker_rebalance_timeout=20,
        broker_commit_interval=COMMIT_EVERY_S,
        broker_max_poll_records=_BUFFERED_RECORDS,
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=2**19,
        producer_max_request_size=MAX_RECORD_BYTES,
        producer_request_timeout=DELIVERY_S,
        stream_buffer_maxsize=2 * _BUFFERED_RECORDS,
        stream_recovery_delay=0,
        table_standby_replicas=0,
        store="memory://",
        datadir=tempfile.gettempdir(),
        key_serializer="raw",
        value_serializer="raw",
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )


class Host:
    """The agent only queues records. An error in an agent would be acknowledged and forgotten, so
    the work is done beside it, where an error ends the process."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._plant = bus, bus.settings.load_plant()
        self._app = app = make_app(bus.settings)
        self._name = bus.settings.topic(FINDINGS)
        self._table = app.Table(
            "state",
            partitions=bus.partitions,
            key_type=bytes,
            value_type=bytes,
            recovery_buffer_size=4,
        )
        self._inbox: asyncio.Queue[Any] = asyncio.Queue(_BUFFERED_RECORDS)
        self._partitions: dict[int, Partition] = {}
        self._generation: int | None = None

        @app.agent(app.topic(self._name), name="findings")
        async def findings(stream: Any) -> None:
            async for event in stream.events():
                if not bus.stopping.is_set():
                    await self._inbox.put(event.message)

    async def run(self) -> None:
        app, bus = self._app, self._bus
        starting = asyncio.create_task(app.start())
        try:
            while not bus.stopping.is_set():
                if app.crash_reason or (starting.done() and starting.exception()):
                    raise RuntimeError("Faust has stopped") from (
                        app.crash_reason or starting.exception()
                    )
                await self._turn()
            await self._save([n for n, partition in self._partitions.items() if partition.unsaved])
        finally:
            starting.cancel()
            bus.stopping.set()
            while not self._inbox.empty():
                self._inbox.get_nowait()
            with suppress(TimeoutError):
                await asyncio.wait_for(app.stop(), 10)

    async def _turn(self) -> None:
        app, bus, waiting = self._app, self._bus, []
        with suppress(TimeoutError):
            waiting.append(await asyncio.wait_for(self._inbox.get(), 1))
            await asyncio.sleep(_GATHER_S)
        waiting += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        if not app.started or app.rebalancing or not app.consumer_generation_id:
            owned = None
        else:
            owned = {tp.partition for tp in app.consumer.assignment() if tp.topic == self._name}
            bus.health.working = True
        if not self._stuck(bool(waiting), owned):
            bus.health.loop_turned()
        if owned is not None and self._generation != app.consumer_generation_id:
            self._generation = app.consumer_generation_id
            self._take_over(owned)
        records = [
            Record(FINDINGS, m.key, m.value, m.headers or [], m.partition, m.offset, m.timestamp)
            for m in waiting
            if m.generation_id == self._generation and m.partition in self._partitions
        ]
        if records:
            # 1. Compute. 2. Wait until the broker has the output. 3. Only then save the state.
            await asyncio.to_thread(self._process, records)
        await self._save([n for n, one in self._partitions.items() if one.snapshot_due])

    def _stuck(self, fed: bool, owned: set[int] | None) -> bool:
        """Faust delivers nothing, although the broker answers and has records for this worker."""
        if fed or self._bus.health.broker_lost():
            return False
        places = enumerate(self._bus.positions["fusion"])
        return any(end > done for n, (done, end) in places if owned is None or n in owned)

    def _take_over(self, owned: set[int]) -> None:
        """Go on from the table's snapshot of each partition, unless this worker is further."""
        log.info("assigned", extra={"fields": {"partitions": sorted(owned)}})
        kept, self._partitions = self._partitions, {}
        for number in owned:
            snapshot = _readable(self._table.data.get(_key(number)) or b"")
            partition = kept.get(number)
            if (
                not partition
                or partition.next_offset < FusionSnapshot.FromString(snapshot).next_offset
            ):
                partition = Partition(self._bus, self._plant, number, snapshot)
            self._partitions[number] = partition

    def _process(self, records: list[Record]) -> None:
        given = []
        records.sort(key=lambda record: record.partition or 0)
        for number, some in groupby(records, lambda record: record.partition or 0):
            given += self._partitions[number].take(list(some))
        self._bus.send(given, DELIVERY_S + 5)

    async def _save(self, numbers: list[int]) -> None:
        """Setting a key would need a current event, and would not say when the broker has it."""
        sends = []
        for number in numbers:
            snapshot = self._table.data[_key(number)] = self._partitions[number].snapshot()
            sends.append(self._table.send_changelog(number, _key(number), snapshot))
        await asyncio.gather(*sends)


def _readable(snapshot: bytes) -> bytes:
    """Without a snapshot, the state is made again from all that the topic of findings holds."""
    try:
        FusionSnapshot.FromString(snapshot)
    except DecodeError:
        log.error("a snapshot cannot be read: starting from the oldest finding")
        return b""
    return snapshot


def _key(partition: int) -> bytes:
    return b"partition/%d" % partition


def serve(bus: Bus) -> None:
    async def main() -> None:
        await Host(bus).run()

    asyncio.run(main())
