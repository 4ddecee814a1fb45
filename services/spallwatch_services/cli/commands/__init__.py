"""One module for each subcommand. Each exposes `command` and imports heavy code inside it."""
