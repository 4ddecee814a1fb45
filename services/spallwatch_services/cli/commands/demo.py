"""`spallwatch demo`."""

import tempfile
from pathlib import Path
from typing import Any

import click

from spallwatch_services.cli.plant_options import plant_options


@click.command()
@plant_options("a temporary folder")
def command(data: Path | None, **listen: Any) -> None:
    """Watch a simulated plant, in one process, until Ctrl-C.

    Within a minute a bearing fails, an unknown fault appears and a sensor dies. A default port
    that is taken gives way to a free one.

    \b
    Example:
      spallwatch demo --http-port 8000
    """
    from spallwatch_services.cli.watching import run_demo

    with tempfile.TemporaryDirectory(prefix="spallwatch-demo-") as scratch:
        run_demo(data or Path(scratch), listen)
