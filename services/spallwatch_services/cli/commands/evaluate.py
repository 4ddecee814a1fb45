"""`spallwatch evaluate`."""

from pathlib import Path

import click


@click.command()
@click.argument("manifest", type=click.Path(path_type=Path), metavar="LIST.csv")
@click.option("--model", default="", metavar="DIR", help="A trained model; the starter by default.")
@click.option("--normal-label", help="The healthy class.  [default: the model's, or normal]")
@click.option("--windows", is_flag=True, help="Score each window by itself, as the papers do.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    manifest: Path, model: str, normal_label: str | None, windows: bool, as_json: bool
) -> None:
    """Score a model against a manifest's label column.

    The right answer for a label that the model does not know is `unknown`. With a `rig` column,
    cell accuracy weights each rig and label alike.

    \b
    Example:
      spallwatch evaluate labelled.csv --model my-model
    """
    from spallwatch_services.cli.evaluating import evaluate

    if not evaluate(manifest, model, normal_label, windows, as_json):
        raise SystemExit(2)
