"""`spallwatch run`."""

from pathlib import Path
from typing import Any

import click

from spallwatch_services.cli.plant_options import plant_options


@click.command()
@click.argument("plant_file", metavar="PLANT.yaml", type=click.Path(path_type=Path))
@plant_options("PLANT-data, beside the plant file")
def command(plant_file: Path, data: Path | None, **listen: Any) -> None:
    """Watch a plant, in one process, until Ctrl-C.

    Takes captures over gRPC and HTTP and from the plant file's sources, serves the API and the
    dashboard, and prints each alarm. A capture that has been acknowledged survives any stop.

    \b
    Example:
      spallwatch run plant.yaml --data /var/lib/spallwatch
    """
    from spallwatch_services.cli.watching import run_plant

    run_plant(plant_file, data or plant_file.with_name(f"{plant_file.stem}-data"), listen)
