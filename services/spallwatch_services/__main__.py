"""`python -m spallwatch_services` is the `spallwatch` command."""

from spallwatch_services.cli.main import main

if __name__ == "__main__":
    main(prog_name="spallwatch")
