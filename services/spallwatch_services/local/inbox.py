"""Captures that have been acknowledged, on disk until their results are."""

from collections.abc import Collection

import sqlalchemy as sa

from spallwatch.v1.transport_pb2 import Capture
from spallwatch_services.gateway.store.database import Database
from spallwatch_services.gateway.store.tables import inbox, inbox_position, now_us
from spallwatch_services.runtime.stage import Message
from spallwatch_services.runtime.topics import CAPTURES

# Past this much waiting, senders are told to try again later.
MAX_BACKLOG_BYTES = 2**31
_BATCH_BYTES = 2**23
_BATCH_CAPTURES = 64

_IN_ORDER = sa.select(inbox).order_by(inbox.c.id)
_FIRST_WAITING = sa.select(sa.func.min(inbox.c.id)).where(inbox.c.id > sa.bindparam("taken"))
_BATCH = _IN_ORDER.where(
    inbox.c.id > sa.bindparam("taken"),
    inbox.c.id <= _FIRST_WAITING.correlate(None).scalar_subquery() + _BATCH_BYTES,
).limit(_BATCH_CAPTURES)
_DROP = inbox.delete().where(
    inbox.c.id <= sa.bindparam("taken"), inbox.c.id.not_in(sa.bindparam("held"))
)


class Inbox:
    """Any thread may add to it, and one takes from it.

    A capture's id and offset is the count of all bytes ever added, its own included.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        with database.reading() as connection:
            self.taken: int = connection.execute(sa.select(inbox_position)).scalar_one()
            self._end = max(connection.scalar(sa.select(sa.func.max(inbox.c.id))) or 0, self.taken)

    def add(self, capture: Capture) -> None:
        """Returns once it is on disk. Raises `ConnectionError`."""
        if self._end - self.taken > MAX_BACKLOG_BYTES:
            raise ConnectionError("captures are coming faster than they can be diagnosed")
        message = capture.SerializeToString()
        # There is one writer at a time, so ids are committed in their order.
        with self._database.writing() as connection:
            self._end += len(message)
            row = {"id": self._end, "stored_at": now_us(), "message": message}
            connection.execute(inbox.insert(), row)

    def waiting(self) -> list[Message]:
        """The next batch."""
        return self._read(_BATCH)

    def held(self) -> list[Message]:
        """Chunks of streams that have been taken, but are not yet part of a whole window."""
        return self._read(_IN_ORDER.where(inbox.c.id <= sa.bindparam("taken")))

    def settle(self, connection: sa.Connection, taken: int, held: Collection[int]) -> None:
        """Call it in the transaction that stores the results, and set `taken` after the commit."""
        connection.execute(inbox_position.update(), {"taken": taken})
        connection.execute(_DROP, {"taken": taken, "held": list(held)})

    def _read(self, query: sa.Select) -> list[Message]:
        with self._database.reading() as connection:
            rows = connection.execute(query, {"taken": self.taken}).all()
        captures = (Capture.FromString(row.message) for row in rows)
        return [
            Message(CAPTURES, c.facts.machine, c, offset=row.id, received_s=row.stored_at / 1e6)
            for row, c in zip(rows, captures, strict=True)
        ]
