"""How far the other stages have come, and which detectors are alive."""

from dataclasses import dataclass, field
from typing import Any

from spallwatch.v1.fusion_pb2 import FusionProgress

FORMAT = 1
# Longer than a replica's partitions take to move to another after a kill.
DEAD_AFTER_S = 15.0
# A longer silence means that the broker or every sender was away, which is no detector's fault.
_LONGEST_PAUSE_S = 3.0
# For a change of the partition's leader, and with it of the clock.
_SLACK_S = 5.0
# Enough for what a crash upstream repeats. The monitor and the store each ignore older repeats.
_REMEMBERED = 1000


@dataclass
class Progress:
    """The fields are those of `FusionProgress`."""

    running_s: float = 0.0
    last_message_s: float = 0.0
    heard_s: dict[str, float] = field(default_factory=dict)
    tick_s: float = 0.0
    passed_s: dict[str, float] = field(default_factory=dict)
    monitored_s: float = 0.0
    counter: int = 0
    finished: dict[int, None] = field(default_factory=dict)

    @classmethod
    def load(cls, data: bytes) -> "Progress":
        stored = FusionProgress.FromString(data)
        if stored.format > FORMAT:
            raise ValueError("a later release wrote fusion's state")
        return cls(
            stored.running_s,
            stored.last_message_s,
            dict(stored.heard_s),
            stored.tick_s,
            dict(stored.passed_s),
            stored.monitored_s,
            stored.counter,
            dict.fromkeys(stored.finished),
        )

    def dump(self) -> bytes:
        values: dict[str, Any] = vars(self) | {"finished": list(self.finished)}
        return FusionProgress(format=FORMAT, **values).SerializeToString()

    def advance(self, time_s: float) -> None:
        self.running_s += min(max(time_s - self.last_message_s, 0), _LONGEST_PAUSE_S)
        self.last_message_s = time_s

    def next_number(self) -> int:
        self.counter += 1
        return self.counter

    def finish(self, key: int) -> None:
        self.finished[key] = None
        if len(self.finished) > _REMEMBERED:
            del self.finished[next(iter(self.finished))]

    def dead(self, detector: str) -> bool:
        return self.running_s - self.heard_s.get(detector, 0) > DEAD_AFTER_S

    def passed(self, received_s: float, detector: str | None = None) -> bool:
        """Whether transform, or a detector, has given all it will of a capture of that time."""
        passed_s = self.passed_s.get(detector, 0) if detector else self.tick_s
        return received_s + _SLACK_S < passed_s
