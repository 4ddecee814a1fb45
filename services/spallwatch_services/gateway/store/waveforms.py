"""Which waveforms are kept: each channel's latest, its latest abnormal ones, and all evidence."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from spallwatch.v1.diagnosis_pb2 import STATE_FAULT, STATE_SENSOR_FAULT, STATE_UNKNOWN, Diagnosis
from spallwatch_services.gateway.store.database import upsert
from spallwatch_services.gateway.store.tables import alarm_events, alarms, waveforms

KEEP_LATEST = 4
# More than the monitor looks back when it picks an alarm's evidence.
KEEP_ABNORMAL = 16
_ABNORMAL = (STATE_FAULT, STATE_UNKNOWN, STATE_SENSOR_FAULT)


def is_evidence(capture_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return sa.or_(
        *(sa.exists().where(t.c.capture_id == capture_id) for t in (alarms, alarm_events))
    )


_STORED = sa.select(*(column for column in waveforms.c if column.name != "samples")).where(
    waveforms.c.machine.in_(sa.bindparam("machines")), waveforms.c.point.in_(sa.bindparam("points"))
)
_DROP = waveforms.delete().where(
    waveforms.c.id.in_(sa.bindparam("ids")), ~is_evidence(waveforms.c.id)
)


def keep(
    connection: sa.Connection,
    diagnoses: Sequence[Diagnosis],
    evidence: set[str],
    fetch: Callable[[str], bytes],
) -> None:
    """Store the waveforms worth keeping and drop those that they displace.

    `evidence` holds the captures that new alarm events name. `fetch` gives a capture's samples by
    its id, or nothing if they are gone; it is asked only for those that will be kept.
    """
    if not diagnoses:
        return
    arrived = {d.capture.capture_id: _row(d) for d in diagnoses}
    where = {
        f"{key}s": list({row[key] for row in arrived.values()}) for key in ("machine", "point")
    }
    stored = {row.id: row._asdict() for row in connection.execute(_STORED, where)}
    channels = defaultdict(list)
    for row in (stored | arrived).values():
        channels[row["machine"], row["point"], row["channel"]].append(row)
    wanted = set(evidence)
    for rows in channels.values():
        rows.sort(key=lambda row: row["time"], reverse=True)
        abnormal = [row for row in rows if row["abnormal"]]
        wanted.update(row["id"] for row in rows[:KEEP_LATEST] + abnormal[:KEEP_ABNORMAL])
    # First, so that their space is used again.
    if displaced := list(stored.keys() - wanted):
        connection.execute(_DROP, {"ids": displaced})
    for capture_id, row in arrived.items():
        if capture_id in wanted and capture_id not in stored and (samples := fetch(capture_id)):
            upsert(connection, waveforms, [row | {"samples": samples}])


def _row(diagnosis: Diagnosis) -> dict:
    facts = diagnosis.capture
    return {
        "id": facts.capture_id,
        "machine": facts.machine,
        "point": facts.point,
        "channel": facts.channel,
        "time": facts.time.ToMicroseconds(),
        # The missing verdict may yet make a partial diagnosis a fault.
        "abnormal": diagnosis.state in _ABNORMAL or diagnosis.partial,
    }
