"""`spallwatch train`."""

from pathlib import Path

import click


@click.command()
@click.argument("manifest", type=click.Path(path_type=Path), required=False, metavar="[LIST.csv]")
@click.option("--starter", is_flag=True, help="Rebuild the shipped model from the simulator.")
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    required=True,
    metavar="DIR",
    help="The model's folder.",
)
@click.option(
    "--view",
    type=click.Choice(["raw", "orders"]),
    default="raw",
    show_default=True,
    help="raw learns one machine's own signature; orders needs a speed and carries across speeds.",
)
@click.option("--normal-label", default="normal", show_default=True, help="The healthy class.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def command(
    manifest: Path | None, starter: bool, out: Path, view: str, normal_label: str, seed: int
) -> None:
    """Train the three detectors on your own labelled recordings.

    Each label needs 2 s of signal or more. Needs torch: install with the `train` extra.

    \b
    Example:
      spallwatch train labelled.csv --out my-model
      spallwatch diagnose new.wav --model my-model
    """
    if starter == (manifest is not None):
        raise click.UsageError("give either a manifest or --starter")
    from spallwatch_services.cli.training import train

    click.echo(train(manifest, out, view, normal_label, seed))
