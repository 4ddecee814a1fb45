"""Finds the subcommands and turns a user's mistake into a message and exit status 2."""

import importlib
import io
import os
import pkgutil
import sys
from typing import Any

import click

from spallwatch.errors import InputError
from spallwatch_services.cli import commands
from spallwatch_services.cli.terminal import show_error


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(m.name.replace("_", "-") for m in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        # OpenBLAS starts a spinning thread for each core as it loads, and we use none of them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            return super().invoke(ctx)
        except InputError as error:
            # A plant file's problems come one a line.
            show_error(*str(error).split("\n"))
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spallwatch")
def main() -> None:
    """Diagnose rolling bearings from vibration, in one file or across a plant.

    \b
    Example:
      spallwatch diagnose pump.wav --rpm 1480 --bearing 6205
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
