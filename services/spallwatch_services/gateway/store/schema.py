"""Brings a database's tables up to this release, with Alembic."""

import functools
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from spallwatch.errors import InputError
from spallwatch_services.gateway.store.database import Database

_MIGRATIONS = str(Path(__file__).with_name("migrations"))
_MIGRATION_LOCK = int.from_bytes(b"spallw")


def migrate(database: Database) -> bool:
    """All or nothing, and safe to run twice or side by side. Returns whether anything changed."""
    with database.writing() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if is_current(connection):
            return False
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", _MIGRATIONS.replace("%", "%%"))
        command.upgrade(config, "head")
        return True


def is_current(connection: sa.Connection) -> bool:
    """Raises `InputError` for a database that a later release has migrated."""
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision and revision not in _revisions():
        raise InputError(f"the database is of a later release (schema {revision}): upgrade")
    return revision == _revisions()[0]


@functools.cache
def _revisions() -> list[str]:
    """Latest first."""
    return [script.revision for script in ScriptDirectory(_MIGRATIONS).walk_revisions()]
