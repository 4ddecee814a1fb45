"""`spallwatch topics`: create the Kafka topics."""

import click


@click.command()
def command() -> None:
    """Create the Kafka topics that are missing. Safe to run twice.

    \b
    Example:
      SPALLWATCH_KAFKA_BOOTSTRAP=kafka:9092 SPALLWATCH_KAFKA_PARTITIONS=24 spallwatch topics
    """
    from spallwatch_services.runtime import admin
    from spallwatch_services.runtime.settings import Settings

    settings = Settings.load()
    try:
        with admin.connected(settings) as client:
            created = admin.create_topics(client, settings)
            partitions = admin.partition_count(client, settings)
    except ConnectionError as error:
        raise click.ClickException(str(error)) from None
    for name in created:
        click.echo(f"Created {name}")
    click.echo(f"All topics are there, with {partitions} partitions.")
