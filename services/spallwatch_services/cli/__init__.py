"""The `spallwatch` command."""
