"""`spallwatch migrate`."""

import os
from contextlib import closing

import click

from spallwatch.errors import InputError


@click.command()
def command() -> None:
    """Create or upgrade the tables in the database at SPALLWATCH_DATABASE_URL.

    Safe to run twice. `spallwatch run` and `spallwatch demo` do this for themselves.

    \b
    Example:
      export SPALLWATCH_DATABASE_URL=postgresql://spallwatch@db/spallwatch PGPASSWORD=...
      spallwatch migrate
    """
    from sqlalchemy.exc import DatabaseError

    from spallwatch_services.gateway.store.database import Database
    from spallwatch_services.gateway.store.schema import migrate

    with closing(Database(os.environ.get("SPALLWATCH_DATABASE_URL", ""))) as database:
        try:
            changed = migrate(database)
        except (ConnectionError, DatabaseError) as error:
            raise InputError(f"nothing was changed: {getattr(error, 'orig', error)}") from None
    click.echo("The tables have been brought up to date." if changed else "Already up to date.")
