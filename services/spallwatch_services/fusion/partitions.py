"""Fusion's state for each partition, as a function of that partition's log.

A snapshot is one record, so it is never half written, and it names the offset that it stands at.
Whatever lies between a snapshot and the next record delivered is read from the log again. A kill,
a commit that ran ahead, a skipped event or an old snapshot from a frozen worker thus costs only
repeated output, with the same ids.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from spallwatch.plant.assets import Plant
from spallwatch.v1.fusion_pb2 import FusionSnapshot
from spallwatch_services.fusion.stage import Fusion
from spallwatch_services.runtime import metrics
from spallwatch_services.runtime.bus import DELIVERY_S, Bus
from spallwatch_services.runtime.records import Record, dead_letter, decode_all, partition_of
from spallwatch_services.runtime.stage import Message, apply
from spallwatch_services.runtime.topics import FINDINGS

# Between snapshots. A large one also waits until the records since are about as many bytes.
SNAPSHOT_EVERY_S, SNAPSHOT_AT_LEAST_EVERY_S = 10, 300
_RECORD_BYTES = 500
_RECORDS_AT_ONCE = 2000
# In the table, what waits for a detector takes a sixth of the memory.
_PACK_EVERY = 500


class Partition:
    def __init__(self, bus: Bus, plant: Plant | None, number: int, snapshot: bytes) -> None:
        self._bus, self._number = bus, number
        stored = FusionSnapshot.FromString(snapshot)
        self.next_offset, self._latest_s = stored.next_offset, stored.latest_s
        self._table = dict(stored.table)
        self._fusion = Fusion(
            self._table, plant, lambda name: partition_of(name.encode(), bus.partitions) == number
        )
        self._saved_at, self._saved_bytes, self.unsaved = time.monotonic(), len(snapshot), 0

    def take(self, records: Sequence[Record]) -> list[Message]:
        """What the records give, to be sent before the next snapshot. Blocks while catching up."""
        given: list[Message] = []
        for record in records:
            if record.offset < self.next_offset:
                if record.time_s <= self._latest_s:
                    continue
                self.next_offset = 0  # The topic has been made anew.
            if record.offset > self.next_offset:
                self._bus.send(given, DELIVERY_S)
                given = []
                self._catch_up(
                    self._bus.read(FINDINGS, self._number, self.next_offset, record.offset)
                )
            given += self._apply(record)
        return given

    def _catch_up(self, missed: Iterator[Record]) -> None:
        while some := list(islice(missed, _RECORDS_AT_ONCE)):
            self._bus.send([one for record in some for one in self._apply(record)], DELIVERY_S)
            self._bus.health.loop_turned()

    def _apply(self, record: Record) -> list[Message]:
        messages, given = decode_all("fusion", [record])
        given += apply(self._fusion, messages, lambda _, why: dead_letter("fusion", record, why))
        metrics.count(metrics.CONSUMED, messages)
        self.next_offset, self._latest_s = record.offset + 1, max(self._latest_s, record.time_s)
        self.unsaved += 1
        if not self.unsaved % _PACK_EVERY:
            self._fusion.save()
        return given

    @property
    def snapshot_due(self) -> bool:
        worth_it = self.unsaved * _RECORD_BYTES >= self._saved_bytes
        wait_s = SNAPSHOT_EVERY_S if worth_it else SNAPSHOT_AT_LEAST_EVERY_S
        return self.unsaved > 0 and time.monotonic() - self._saved_at > wait_s

    def snapshot(self) -> bytes:
        self._fusion.save()
        data = FusionSnapshot(
            next_offset=self.next_offset, latest_s=self._latest_s, table=self._table
        ).SerializeToString()
        self._saved_at, self._saved_bytes, self.unsaved = time.monotonic(), len(data), 0
        return data
