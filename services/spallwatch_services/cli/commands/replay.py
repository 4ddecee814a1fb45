"""`spallwatch replay`."""

from pathlib import Path

import click


@click.command()
@click.argument("manifest", metavar="LIST.csv", type=click.Path(path_type=Path))
@click.option(
    "--plant",
    "plant_file",
    type=click.Path(path_type=Path),
    metavar="PLANT.yaml",
    help="Take bearings, speeds, intervals and running thresholds from a plant file.",
)
@click.option("--model", default="", metavar="DIR", help="A model made by `spallwatch train`.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each event.")
def command(manifest: Path, plant_file: Path | None, model: str, as_json: bool) -> None:
    """Show the alarms that an archive of recordings would have raised.

    The manifest needs the columns file and time, and machine and point if it has more than one
    of each. Its rows may be in any order. Exits with 2 if a row could not be used.

    \b
    Example:
      spallwatch replay archive.csv --json
    """
    if model and plant_file:
        raise click.UsageError("Give --model, or else name each point's model in the plant file.")

    from spallwatch_services.cli.replaying import replay_manifest

    if not replay_manifest(manifest, plant_file, model, as_json=as_json):
        raise click.exceptions.Exit(2)
