"""When a machine's points call for an alarm of each kind, and which point it names."""

from collections.abc import Iterator, Sequence

from spallwatch.monitor.alarms import AlarmLog
from spallwatch.v1.plant_pb2 import SEVERITY_WARNING, Alarm, Command, MonitorState

Track = MonitorState.Track

# An alarm moves to another point only when that is this much stronger.
_CLEARLY_STRONGER_DB = 3.0
# A level that has doubled again is announced, even when there is no higher severity left.
_DOUBLED_DB = 6.0


def tracks(state: MonitorState) -> Iterator[tuple[str, Track]]:
    for point in sorted(state.points):
        for track in state.points[point].tracks:
            yield point, track


def review_bearings(log: AlarmLog, changed: Track) -> None:
    """Nothing here closes an alarm: only a person can say that damage is gone."""
    if not (changed.finding.confirmed and _is_news(changed)):
        return
    state, alarm = log.state, log.standing(Alarm.KIND_BEARING)
    # A defect shows on its neighbours, and one of them may be read, and so confirmed, first.
    suspects = [(point, track) for point, track in tracks(state) if track.HasField("finding")]
    if alarm:
        suspects = [(point, track) for point, track in suspects if track.finding.confirmed]

    def strength_db(suspect: tuple[str, Track]) -> float:
        point, track = suspect
        named = alarm is not None and (point, track.channel) == (alarm.point, alarm.channel)
        return track.finding.strength_db + _CLEARLY_STRONGER_DB * named

    point, track = max(suspects, key=strength_db)
    finding = track.finding
    rise_db = finding.rise_db if finding.HasField("rise_db") else None
    seen = Alarm(
        kind=Alarm.KIND_BEARING,
        severity=finding.severity,
        point=point,
        channel=track.channel,
        faults=finding.faults,
        reason=finding.reason,
        capture_id=finding.capture_id,
        rise_db=rise_db,
    )
    if not alarm:
        log.open(seen)
    else:
        if not seen.faults:
            seen.faults.extend(alarm.faults)
        if (
            seen.severity > alarm.severity
            or finding.rise_db >= state.announced_rise_db + _DOUBLED_DB
        ):
            log.escalate(alarm, seen)
        else:
            if point != alarm.point or not set(seen.faults) <= set(alarm.faults):
                log.update(alarm, seen)
            return
    state.announced_rise_db = finding.rise_db


def _is_news(track: Track) -> bool:
    """What a user has closed without a repair comes back only when it is worse, or different."""
    if not track.HasField("dismissed"):
        return True
    now, then = track.finding, track.dismissed
    return (
        now.rise_db >= then.rise_db + _DOUBLED_DB / 2
        or now.severity > then.severity
        or not set(now.faults) <= set(then.faults)
    )


def review_sensors(log: AlarmLog) -> None:
    failed = [
        Alarm(
            point=point,
            channel=track.channel,
            reason=track.failure.reason,
            capture_id=track.failure.capture_id,
        )
        for point, track in tracks(log.state)
        if track.HasField("failure") and not track.failure_dismissed
    ]
    _follow(log, Alarm.KIND_SENSOR, failed, "the signal is sound again")


def review_silence(log: AlarmLog, silent: Sequence[str]) -> None:
    seen = [Alarm(point=point, reason="its captures have stopped arriving") for point in silent]
    _follow(log, Alarm.KIND_STALE, seen, "no capture is overdue any more")


def _follow(log: AlarmLog, kind: Alarm.Kind.ValueType, seen: list[Alarm], recovery: str) -> None:
    """Keep an alarm open for as long as any point is `seen`, and name them all in its reason."""
    alarm = log.standing(kind)
    if not seen:
        if alarm:
            log.close(alarm, Command.Close(reason=recovery))
        return
    first = next((one for one in seen if alarm and one.point == alarm.point), seen[0])
    first.kind, first.severity = kind, SEVERITY_WARNING
    if others := sorted({one.point for one in seen} - {first.point}):
        first.reason += f"; also affected: {', '.join(others)}"
    if not alarm:
        log.open(first)
    elif (first.point, first.reason) != (alarm.point, alarm.reason):
        log.update(alarm, first)
