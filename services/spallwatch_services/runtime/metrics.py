"""What a service reports to Prometheus."""

import time
from collections import Counter as Tally
from collections.abc import Sequence

from prometheus_client import Counter, Gauge, Histogram

from spallwatch.v1.diagnosis_pb2 import Diagnosis
from spallwatch_services.runtime.stage import Message

LATENCY_BUCKETS_S = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2, 5, 10, 20, 60, 300)

CONSUMED = Counter("spallwatch_consumed", "Messages handled", ["type"])
PRODUCED = Counter("spallwatch_produced", "Messages that the broker has taken", ["type"])
DEAD_LETTERS = Counter("spallwatch_dead_letters", "Records that could not be used")
EXPIRED = Counter("spallwatch_expired_records", "Deleted by retention before they were read")
PARTIAL = Counter("spallwatch_partial_diagnoses", "Diagnoses published with verdicts missing")
REMADE = Counter("spallwatch_remade_representations", "Made again for this replica's model")
LAG = Gauge("spallwatch_lag_records", "Records that the service's group has yet to commit")
LATENCY = Histogram(
    "spallwatch_latency_seconds",
    "From a capture reaching the broker to this service having stored or published its diagnosis",
    buckets=LATENCY_BUCKETS_S,
)


def count(counter: Counter, messages: Sequence[Message]) -> None:
    now = time.time()
    for kind, times in Tally(type(message.value) for message in messages).items():
        counter.labels(kind.__name__).inc(times)
    for message in messages:
        if isinstance(message.value, Diagnosis) and message.received_s:
            LATENCY.observe(now - message.received_s)
            if message.value.partial:
                PARTIAL.inc()
