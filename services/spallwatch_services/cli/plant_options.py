"""The options that `run` and `demo` share."""

from collections.abc import Callable
from pathlib import Path

import click

_PORT = click.IntRange(0, 65535)


def plant_options(data_default: str) -> Callable[[Callable], Callable]:
    options = [
        click.option(
            "--http-port",
            type=_PORT,
            metavar="N",
            help="Of the dashboard and JSON API: 8080 by default, 0 for any free one.",
        ),
        click.option("--grpc-port", type=_PORT, metavar="N", help="50051 by default."),
        click.option(
            "--host",
            metavar="ADDRESS",
            help="127.0.0.1 by default. Any address but loopback needs SPALLWATCH_WRITE_TOKENS "
            "or SPALLWATCH_READ_TOKENS.",
        ),
        click.option(
            "--data",
            type=click.Path(path_type=Path, file_okay=False),
            metavar="DIR",
            help=f"Where alarms, baselines and waveforms are kept; by default {data_default}.",
        ),
    ]

    def decorate(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
