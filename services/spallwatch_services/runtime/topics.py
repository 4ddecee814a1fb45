"""The topics, and the messages that each carries."""

from dataclasses import dataclass

from google.protobuf.message import Message as Proto

from spallwatch.v1.diagnosis_pb2 import (
    Diagnosis,
    Indicators,
    Representation,
    TaughtCase,
    Verdict,
    Window,
)
from spallwatch.v1.transport_pb2 import Capture, DeadLetter, Gap, Heartbeat, Rejection, Tick


@dataclass(frozen=True, eq=False)
class Topic:
    """`types[0]` is assumed of a record that names no type. A compacted topic has one partition."""

    name: str
    types: tuple[type[Proto], ...]
    compacted: bool = False

    def __repr__(self) -> str:
        return self.name


CAPTURES = Topic("captures", (Capture, Tick))
WINDOWS = Topic("windows", (Window, Tick))
REPRESENTATIONS = {
    "openset": Topic("images", (Representation, Tick)),
    "cases": Topic("spectra", (Representation, Tick)),
    "tfr": Topic("tfrs", (Representation, Tick)),
}
# All that fusion reads is on one topic, so that a replay meets it in the same order.
FINDINGS = Topic("findings", (Verdict, Indicators, Heartbeat, Tick))
# Likewise all that the gateway stores, so that a diagnosis comes before the alarm it raises.
RESULTS = Topic("results", (Diagnosis, Rejection, Gap))
TAUGHT_CASES = Topic("taught-cases", (TaughtCase,), compacted=True)
DEAD_LETTERS = Topic("dead-letters", (DeadLetter,))

TOPICS = {
    topic.name: topic
    for topic in (
        CAPTURES,
        WINDOWS,
        *REPRESENTATIONS.values(),
        FINDINGS,
        RESULTS,
        TAUGHT_CASES,
        DEAD_LETTERS,
    )
}
