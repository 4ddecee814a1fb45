"""One channel of one point takes a diagnosis: once, and in its place by capture time."""

import math
from statistics import linear_regression

from spallwatch.monitor.baseline import (
    IDLE_DB,
    LEVEL,
    USABLE_CAPTURES,
    Reference,
    find_reference,
    learn,
    measures_db,
)
from spallwatch.monitor.evidence import FAINT, names_of, weigh
from spallwatch.monitor.finding import find_damage
from spallwatch.monitor.names import seconds
from spallwatch.monitor.recent import place, remember
from spallwatch.monitor.sensor import check_sensor, mark_repeat
from spallwatch.monitor.status import capture_status
from spallwatch.v1.diagnosis_pb2 import (
    STATE_CANNOT_ASSESS,
    STATE_NORMAL,
    STATE_SENSOR_FAULT,
    STATE_STOPPED,
    Diagnosis,
)
from spallwatch.v1.plant_pb2 import MonitorState

Track = MonitorState.Track

# A capture further over its baseline is not learnt, although it may be no evidence yet.
_ORDINARY_RISE_DB = 3.0
# A level that jumps this far at once and stays, in a signal that looks healthy, is no damage.
_NEW_SCALE_DB = 18.0
# On a continuous sensor, a few loud seconds are many captures but one event.
_FAINT_EVERY_S = 55.0
_LEARNT = ("baselines", "onsets", "readings", "finding", "dismissed")


def take(
    track: Track, diagnosis: Diagnosis, every_s: float | None, *, judging: bool, learning: bool
) -> bool:
    """Returns whether the track changed. Without `judging` the capture is only shown."""
    mark_repeat(track, diagnosis)
    shown = _show(track, diagnosis)
    if not judging or diagnosis.partial or diagnosis.state == STATE_STOPPED:
        return shown
    if (time_s := seconds(diagnosis.capture.time)) <= track.since_s:
        return shown
    checked = check_sensor(track, diagnosis)
    due = not every_s or all(one.time_s // every_s != time_s // every_s for one in track.readings)
    read = due and diagnosis.state != STATE_SENSOR_FAULT and _read(track, diagnosis, learning)
    return shown or checked or read


def restart(track: Track, since_s: float, *, new_sensor: bool = False) -> None:
    """Forget what was learnt before a repair. A new bearing does not mend a failed sensor."""
    for name in (*_LEARNT, "checks", "failure", "failure_dismissed") if new_sensor else _LEARNT:
        track.ClearField(name)  # type: ignore[arg-type]
    track.since_s = since_s
    del track.latest.trends[:]


def set_clock_back(track: Track, time_s: float, horizon_s: float) -> None:
    """Forget captures stamped after `horizon_s`, which would outrank every true one until then."""
    if any(check.time_s == time_s for check in track.checks):
        return
    del track.checks[place(track.checks, horizon_s) :]
    del track.readings[place(track.readings, horizon_s) :]
    track.latest.ClearField("time")
    if track.since_s > horizon_s:
        track.since_s = time_s - 1


def _show(track: Track, diagnosis: Diagnosis) -> bool:
    time_s = seconds(diagnosis.capture.time)
    latest_s = seconds(track.latest.time) if track.HasField("latest") else -math.inf
    completes = time_s == latest_s and track.latest_is_partial and not diagnosis.partial
    if time_s <= latest_s and not completes:
        return False
    status = capture_status(diagnosis)
    status.trends.extend(track.latest.trends)
    track.latest.CopyFrom(status)
    track.latest_is_partial = diagnosis.partial
    return True


def _read(track: Track, diagnosis: Diagnosis, learning: bool) -> bool:
    facts, measures = diagnosis.capture, measures_db(diagnosis.levels)
    if not (diagnosis.levels.high_band_rms > 0 and all(map(math.isfinite, measures.values()))):
        return False
    if diagnosis.state != STATE_CANNOT_ASSESS:
        track.assessed = True
    elif track.assessed:
        # A run-up, say. Only where no capture can be assessed is the level trended by itself.
        return False
    is_latest = track.latest.capture_id == facts.capture_id
    reference = find_reference(track.baselines, facts)
    if reference and reference.is_idle(measures) and not names_of(diagnosis):
        return is_latest and _show_idle(track)
    evidence = weigh(diagnosis, measures, reference)
    time_s = seconds(facts.time)
    if 0 < evidence.weight <= FAINT and any(
        abs(one.time_s - time_s) < _FAINT_EVERY_S for one in track.readings
    ):
        return False
    against = reference or find_reference(track.onsets, facts, least=1)
    reading = MonitorState.Reading(
        time_s=time_s,
        capture_id=facts.capture_id,
        weight=evidence.weight,
        faults=evidence.faults,
        rise_db=against.sure_rise_db(measures) if against else None,
        line_db=evidence.line_db,
        iso_zone=diagnosis.iso_zone,
        state=diagnosis.state,
    )
    if not remember(track.readings, reading):
        return False
    if finding := find_damage(track.readings):
        track.finding.CopyFrom(finding)
        if evidence.weight > 0 and not reference:
            learn(track.onsets, facts, {LEVEL: measures[LEVEL]}, (), most=USABLE_CAPTURES)
        if _is_new_scale(track):
            restart(track, track.readings[-1].time_s)
            return True
    else:
        track.ClearField("finding")
        if all(one.weight <= 0 for one in track.readings):
            track.ClearField("dismissed")
        own_band = reference and not reference.doubt_db
        if (
            learning
            and evidence.weight < 0
            and not (own_band and reading.rise_db > _ORDINARY_RISE_DB)
        ):
            learn(track.baselines, facts, measures, names_of(diagnosis))
    if is_latest:
        _show_trend(track, diagnosis, reference)
    return True


def _is_new_scale(track: Track) -> bool:
    """As when the baseline was learnt at standstill, or the sensor's gain has been changed."""
    readings = list(track.readings)
    before, after = readings[-6:-5], readings[-5:]
    rises_db = [reading.rise_db for reading in after]
    return (
        any(reading.weight < 0 and reading.rise_db < _ORDINARY_RISE_DB for reading in before)
        and all(r.state == STATE_NORMAL and r.iso_zone < "C" for r in after)
        and min(rises_db) > max(_NEW_SCALE_DB, max(rises_db) - _ORDINARY_RISE_DB)
    )


def _show_idle(track: Track) -> bool:
    if track.latest.state != STATE_NORMAL:
        return False
    track.latest.state = STATE_CANNOT_ASSESS
    track.latest.reason = (
        f"the level is over {IDLE_DB:g} dB under its baseline: "
        "the machine stands still, or the sensor has come off"
    )
    return True


def _show_trend(track: Track, diagnosis: Diagnosis, reference: Reference | None) -> None:
    del track.latest.trends[:]
    trend = track.latest.trends.add(channel=track.channel, level=diagnosis.levels.high_band_rms)
    if begun := reference or find_reference(track.baselines, diagnosis.capture, least=1):
        trend.baseline_captures, trend.baseline_rpm = begun.baseline.captures, begun.baseline.rpm
    if reference:
        usual_db = reference.usual_db(LEVEL)
        trend.baseline_level = 10 ** (usual_db / 20)
        trend.limit_level = 10 ** ((usual_db + reference.margin_db(LEVEL)) / 20)
        trend.rise_db = 20 * math.log10(trend.level) - usual_db
    rises = [(r.time_s / 86_400, r.rise_db) for r in track.readings if r.HasField("rise_db")]
    if len(rises) >= USABLE_CAPTURES:
        days, rises_db = zip(*rises, strict=True)
        trend.growth_db_per_day = linear_regression(days, rises_db).slope
