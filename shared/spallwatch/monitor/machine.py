"""The monitor of one machine: a state machine that knows no clock, store or transport.

The same state and input always give the same result, and an input given again changes nothing.
"""

from dataclasses import dataclass

from spallwatch.errors import InputError
from spallwatch.monitor import conditions
from spallwatch.monitor.alarms import AlarmLog
from spallwatch.monitor.commands import carry_out, set_service
from spallwatch.monitor.names import seconds, stable_id, timestamp
from spallwatch.monitor.status import machine_status
from spallwatch.monitor.track import set_clock_back, take
from spallwatch.plant.assets import Machine, Point
from spallwatch.v1.diagnosis_pb2 import Diagnosis
from spallwatch.v1.plant_pb2 import (
    Alarm,
    AlarmEvent,
    Command,
    CommandOutcome,
    MachineStatus,
    MonitorState,
    MonitorUpdate,
)

FORMAT = 1
# In expected intervals of silence. The first leaves room for jitter, and the second for the odd
# capture that a wireless sensor loses.
STALE_INTERVALS, ALARM_INTERVALS = 1.5, 3.0
# A capture is live if it is at most this old on arrival, or one interval if that is longer.
LIVE_S = 600.0
_HISTORIC_S = 2 * 86_400
_REMEMBERED_COMMANDS = 64
_MAX_CHANNELS = 64


@dataclass
class Monitor:
    """Changes `state` in place. Methods that return None have left it as it was.

    A `machine` without points is one that no plant file describes: any point may report, and
    none is expected to.
    """

    machine: Machine
    state: MonitorState

    def __post_init__(self) -> None:
        if self.state.format > FORMAT:
            raise ValueError(f"a later release wrote the state of {self.machine.machine}")

    def status(self) -> MachineStatus:
        return machine_status(self.machine, self.state)

    def observe(self, diagnosis: Diagnosis, received_s: float) -> MonitorUpdate | None:
        """`received_s` is when the capture arrived. A partial diagnosis is shown but not judged.

        The diagnosis becomes a sensor fault, in place, if its capture repeats the previous one.
        """
        facts, state = diagnosis.capture, self.state
        if self.machine.points and facts.point not in self.machine.points:
            return None
        watch = state.points[facts.point]
        track = next((track for track in watch.tracks if track.channel == facts.channel), None)
        if track is None:
            if len(watch.tracks) == _MAX_CHANNELS:
                watch.tracks.remove(min(watch.tracks, key=lambda old: seconds(old.latest.time)))
            track = watch.tracks.add(channel=facts.channel)
        age_s = received_s - seconds(facts.time)
        if abs(age_s) < LIVE_S < seconds(track.latest.time) - received_s:
            set_clock_back(track, seconds(facts.time), received_s + LIVE_S)
        newest = all(seconds(facts.time) > seconds(other.latest.time) for other in watch.tracks)
        damaged = any(alarm.kind == Alarm.KIND_BEARING for alarm in state.alarms)
        failed = track.HasField("failure")
        point = self._point(facts.point)
        judging = not state.out_of_service
        if not take(track, diagnosis, point.judge_every_s, judging=judging, learning=not damaged):
            return None
        interval_s = point.interval_s or 0.0
        backfill = age_s > max(LIVE_S, interval_s)
        log = AlarmLog(self.machine, state, facts.capture_id, facts.time, backfill)
        # Old captures do not show that a silent sensor is back.
        if newest and not (watch.stale and age_s > max(LIVE_S, ALARM_INTERVALS * interval_s)):
            was_stale, watch.historic = watch.stale, age_s > _HISTORIC_S
            watch.heard_s = max(watch.heard_s, received_s)
            watch.stale = watch.stale_dismissed = False
            if was_stale and log.standing(Alarm.KIND_STALE):
                conditions.review_silence(log, self._silent(received_s))
        if judging:
            conditions.review_bearings(log, track)
            if failed != track.HasField("failure"):
                conditions.review_sensors(log)
        return self._update(log.events)

    def command(self, command: Command) -> MonitorUpdate:
        key, outcomes = command.idempotency_key, self.state.outcomes
        if earlier := next((one for one in outcomes if one.idempotency_key == key), None):
            return self._update([], earlier)
        log = AlarmLog(self.machine, self.state, key, command.time, command=command)
        outcome = CommandOutcome(idempotency_key=key)
        try:
            carry_out(log)
        except InputError as error:
            outcome.refusal = str(error)
        else:
            outcomes.append(outcome)
            del outcomes[:-_REMEMBERED_COMMANDS]
        return self._update(log.events, outcome)

    def tick(self, now_s: float) -> MonitorUpdate | None:
        """Every capture that arrived before `now_s` must have been observed."""
        state, events = self.state, []
        changed = False
        if state.HasField("out_of_service_until") and seconds(state.out_of_service_until) <= now_s:
            until_s = seconds(state.out_of_service_until)
            set_service(self._log_at(until_s, "service"), Command.Service())
            changed = True
        for alarm in state.alarms:
            if alarm.HasField("shelved_until") and seconds(alarm.shelved_until) <= now_s:
                log = self._log_at(seconds(alarm.shelved_until), "shelf")
                log.unshelve(alarm)
                events += log.events
        changed = self._mark_stale(now_s) or changed
        silent = self._silent(now_s)
        # An alarm can also outlive its point, when that is taken out of the plant file.
        standing = any(alarm.kind == Alarm.KIND_STALE for alarm in state.alarms)
        if (silent or standing) and not state.out_of_service:
            due_s = max((self._due_s(point, ALARM_INTERVALS) for point in silent), default=now_s)
            log = self._log_at(due_s, *silent)
            conditions.review_silence(log, silent)
            events += log.events
        return self._update(events) if changed or events else None

    def _mark_stale(self, now_s: float) -> bool:
        changed = False
        for name, point in self.machine.points.items():
            watch = self.state.points[name]
            if not watch.heard_s:
                watch.heard_s, changed = now_s, True
            awaited = point.interval_s and not (watch.stale or self.state.out_of_service)
            if awaited and now_s > self._due_s(name, STALE_INTERVALS):
                watch.stale = changed = True
        return changed

    def _silent(self, now_s: float) -> list[str]:
        return sorted(
            point
            for point, watch in self.state.points.items()
            if watch.stale
            and not watch.stale_dismissed
            and self._point(point).interval_s
            and now_s > self._due_s(point, ALARM_INTERVALS)
        )

    def _due_s(self, point: str, intervals: float) -> float:
        return self.state.points[point].heard_s + intervals * (self._point(point).interval_s or 0)

    def _point(self, name: str) -> Point:
        return self.machine.points.get(name) or Point(self.machine.machine, name)

    def _log_at(self, due_s: float, *what: str) -> AlarmLog:
        """For what fell due, whichever tick notices it."""
        return AlarmLog(self.machine, self.state, stable_id(due_s, *what), timestamp(due_s))

    def _update(
        self, events: list[AlarmEvent], outcome: CommandOutcome | None = None
    ) -> MonitorUpdate:
        self.state.format = FORMAT
        return MonitorUpdate(status=self.status(), events=events, outcome=outcome)
