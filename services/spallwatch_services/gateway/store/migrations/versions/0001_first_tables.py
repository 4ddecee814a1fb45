"""The first tables."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT, INT, BIG, BLOB = sa.Text(), sa.Integer(), sa.BigInteger(), sa.LargeBinary()
TREND = ("level", "baseline_level", "limit_level", "velocity_rms_mm_s", "rpm")
OPTIONAL = ("origin", *TREND)


def _create(name: str, indexes: dict[str, str], **columns: sa.types.TypeEngine) -> sa.Table:
    table = op.create_table(
        name,
        sa.Column("id", TEXT, primary_key=True),
        *(sa.Column(c, kind, nullable=c in OPTIONAL) for c, kind in columns.items()),
    )
    for suffix, indexed in indexes.items():
        op.create_index(f"{name}_by_{suffix}", name, indexed.split())
    return table


def _create_listed(name: str, indexes: dict[str, str], **columns: sa.types.TypeEngine) -> None:
    indexes = {"time": "time id", "machine": "machine time id", "age": "stored_at", **indexes}
    _create(name, indexes, machine=TEXT, time=BIG, stored_at=BIG, **columns, message=BLOB)


def upgrade() -> None:
    _create_listed(
        "diagnoses",
        {
            "point": "machine point time id",
            "state": "state time id",
            "machine_state": "machine state time id",
        },
        point=TEXT,
        channel=TEXT,
        revision=BIG,
        state=INT,
        origin=BIG,
        **dict.fromkeys(TREND, sa.Double()),
    )
    _create_listed("rejections", {})
    _create_listed("gaps", {})
    _create_listed(
        "alarms",
        {"status": "status time id", "capture": "capture_id"},
        kind=INT,
        status=INT,
        capture_id=TEXT,
    )
    _create(
        "waveforms",
        {"point": "machine point"},
        machine=TEXT,
        point=TEXT,
        channel=TEXT,
        time=BIG,
        abnormal=sa.Boolean(),
        samples=BLOB,
    )
    if op.get_bind().dialect.name == "postgresql":
        # Vibration does not compress, and trying costs more than storing it.
        op.execute("ALTER TABLE waveforms ALTER samples SET STORAGE EXTERNAL")
    _create("statuses", {}, urgency=INT, as_of=BIG, point_states=BLOB, message=BLOB)
    _create(
        "alarm_events",
        {"alarm": "alarm_id", "capture": "capture_id"},
        sequence=BIG,
        stored_at=BIG,
        machine=TEXT,
        alarm_id=TEXT,
        capture_id=TEXT,
        message=BLOB,
    )
    op.create_index("alarm_events_in_order", "alarm_events", ["sequence"], unique=True)
    log = _create("event_log", {}, expired=BIG, head=BIG)
    op.bulk_insert(log, [{"id": secrets.token_hex(4), "expired": 0, "head": 0}])
    _create("outcomes", {}, stored_at=BIG, refusal=TEXT)
    _create("cases", {}, time=BIG, message=BLOB, samples=BLOB)
    _create("stage_state", {}, value=BLOB)
    op.create_table(
        "inbox",
        sa.Column("id", BIG, primary_key=True, autoincrement=False),
        sa.Column("stored_at", BIG, nullable=False),
        sa.Column("message", BLOB, nullable=False),
    )
    position = op.create_table("inbox_position", sa.Column("taken", BIG, nullable=False))
    op.bulk_insert(position, [{"taken": 0}])
