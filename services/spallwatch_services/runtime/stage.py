"""A stage is a function from a batch of messages to messages. It knows no transport."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from spallwatch_services.runtime.topics import Topic


@dataclass(frozen=True, slots=True)
class Message:
    topic: Topic
    # The machine; a case's id on the topic of taught cases; empty for ticks and heartbeats.
    key: str
    # One of `topic.types`. None, on a compacted topic, forgets the key.
    value: Any
    # Where it was read. On a message to send, set only when there is no key to route by.
    partition: int | None = None
    offset: int = 0
    # When the broker took it, in seconds since 1970.
    time_s: float = 0.0
    # The offset of the window that it was made from; for a diagnosis, of its first window.
    origin: int | None = None


Stage = Callable[[Sequence[Message]], Iterable[Message]]
"""A batch counts as done once all that the stage gave for it is safe.

Any message may come again, so effects must be idempotent. A stage that raises is given the same
messages one at a time, and one that it raises `InputError` for goes to the dead letters.
"""
