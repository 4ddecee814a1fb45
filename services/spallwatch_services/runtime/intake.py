"""What every source checks before it acknowledges a capture, and how it reports a refusal."""

import hashlib
from collections.abc import Callable

from spallwatch.errors import InputError
from spallwatch.plant.assets import MAX_NAME_LENGTH
from spallwatch.v1.diagnosis_pb2 import CaptureFacts, WindowId
from spallwatch.v1.transport_pb2 import Capture, Rejection
from spallwatch_services.runtime.stage import Message
from spallwatch_services.runtime.topics import CAPTURES, RESULTS

# Ten million samples: a minute of three axes at 51.2 kHz.
MAX_CAPTURE_BYTES = 40_000_000
MAX_CHANNELS = 64
_YEAR_2200_S = 7_258_118_400

Publish = Callable[[Capture], None]
"""Returns once the capture is safe. Raises `InputError` for a capture that can never be taken,
and `ConnectionError` when it is not safe and must be sent again. Any thread may call it."""

Reject = Callable[[Rejection], None]
"""Makes a source's refusal visible. Blocks and raises `ConnectionError` like `Publish`."""


def check_place_and_time(facts: CaptureFacts) -> None:
    if not (facts.machine and facts.point):
        raise InputError("the capture must name its machine and its point")
    if not facts.HasField("time"):
        raise InputError("the capture must give the time of its first sample")
    if not (0 <= facts.time.seconds < _YEAR_2200_S and 0 <= facts.time.nanos < 1e9):
        raise InputError("the capture's time is not between the years 1970 and 2200")


def check_capture(capture: Capture) -> None:
    """Raise `InputError` for what no plant file could mend."""
    facts = capture.facts
    if (size := capture.ByteSize()) > MAX_CAPTURE_BYTES:
        raise InputError(
            f"the capture is {size:,} bytes and the limit is {MAX_CAPTURE_BYTES:,}: "
            "send it as chunks of a stream, or one channel at a time"
        )
    check_place_and_time(facts)
    names = [channel.name for channel in capture.channels]
    if max(map(len, [facts.machine, facts.point, facts.machine_type, *names])) > MAX_NAME_LENGTH:
        raise InputError(f"a name in the capture is longer than {MAX_NAME_LENGTH} characters")
    if "\0" in "".join([facts.machine, facts.point, *names]):
        # The store would refuse its diagnosis, and every status and alarm that names it.
        raise InputError("a name in the capture holds a NUL: send it without its padding")
    if not 1 <= len(names) <= MAX_CHANNELS:
        raise InputError(f"the capture has {len(names)} channels: give 1 to {MAX_CHANNELS}")
    if len(set(names)) < len(names):
        raise InputError("two channels of the capture have the same name")
    sizes = {len(channel.samples) for channel in capture.channels}
    if capture.tachometer:
        sizes.add(len(capture.tachometer))
    if len(sizes) > 1:
        raise InputError("the capture's channels and tachometer must all be of one length")
    if not (size := sizes.pop()) or size % 4:
        raise InputError(f"a channel holds {size} bytes, but must hold one float32 or more")


def check_window_id(window: WindowId, key: str) -> None:
    """Raise `InputError` for a message further down that acquisition cannot have caused."""
    facts = window.capture
    check_place_and_time(facts)
    if not (facts.capture_id and facts.machine == key):
        raise InputError("the message must give its capture's id and be keyed by its machine")
    if not window.index < window.count <= min(facts.samples, MAX_CAPTURE_BYTES // 4):
        raise InputError(f"there is no window {window.index} of {window.count} in the capture")


def capture_message(capture: Capture) -> Message:
    """The checked capture, ready to send. Raises `InputError`."""
    check_capture(capture)
    return Message(CAPTURES, capture.facts.machine, capture)


def rejection(capture: Capture, reason: str, *, unmapped: bool = False) -> Rejection:
    """Why `capture` is refused. For an unreadable payload, pass a capture with only its source."""
    facts = capture.facts
    refusal = Rejection(
        machine=facts.machine[:MAX_NAME_LENGTH],
        point=facts.point[:MAX_NAME_LENGTH],
        source=capture.source[:1000],
        reason=reason[:1000],
        unmapped=unmapped,
    )
    if 0 < facts.time.seconds < _YEAR_2200_S:
        refusal.capture_time.FromNanoseconds(facts.time.seconds * 10**9 + facts.time.nanos)
    refusal.rejection_id = hashlib.sha256(refusal.SerializeToString()).hexdigest()[:24]
    refusal.rejected_at.GetCurrentTime()
    return refusal


def rejection_message(refusal: Rejection) -> Message:
    return Message(RESULTS, refusal.machine or refusal.rejection_id, refusal)
