"""`spallwatch dead-letters`: the records that a service could not use."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from spallwatch_services.runtime.bus import Bus


@click.group()
def command() -> None:
    """List, resend or discard the Kafka records that a service could not use.

    \b
    Example:
      spallwatch dead-letters list
      spallwatch dead-letters resend windows/3/1207
    """


@contextmanager
def _bus() -> Iterator["Bus"]:
    from spallwatch_services.runtime.serving import open_bus
    from spallwatch_services.runtime.settings import Settings

    try:
        with open_bus("dead-letters", Settings.load()) as bus:
            yield bus
    except ConnectionError as error:
        raise click.ClickException(str(error)) from None


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def list_letters(as_json: bool) -> None:
    """Show each dead letter's id, time, service and cause, oldest first."""
    from spallwatch_services.runtime.dead_letters import pending

    with _bus() as bus:
        letters = pending(bus)
    for letter in letters:
        line = f"{letter.id}  {letter.time}  {letter.service}  {letter.cause!r}"
        click.echo(json.dumps(vars(letter)) if as_json else line)
    if not (letters or as_json):
        click.echo("There are no dead letters.")


def _settling(action: str, done: str, summary: str) -> None:
    @command.command(action, help=summary)
    @click.argument("ids", nargs=-1)
    @click.option("--all", "everything", is_flag=True, help="Every dead letter.")
    def settle(ids: tuple[str, ...], everything: bool) -> None:
        from spallwatch_services.runtime import dead_letters

        if bool(ids) == everything:
            raise click.UsageError("give either the ids of dead letters or --all")
        with _bus() as bus:
            for letter in dead_letters.pending(bus, ids):
                getattr(dead_letters, action)(bus, letter)
                click.echo(f"{done} {letter.id}")


_settling("resend", "Resent", "Put records back on their topics, once the cause is mended.")
_settling("discard", "Discarded", "Take dead letters off the list for good.")
