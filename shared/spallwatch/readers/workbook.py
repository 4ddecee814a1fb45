"""Excel and OpenDocument workbooks, through calamine."""

from dataclasses import replace
from pathlib import Path

from spallwatch.errors import InputError
from spallwatch.readers.cells import sheets
from spallwatch.readers.grid import HEAD_ROWS, Layout
from spallwatch.readers.recording import Channel

# Beside a longer sheet, one with fewer rows than this holds notes or a summary.
_SHORTEST_SHEET = 64


def read(path: Path) -> list[Channel]:
    found = sheets(path)
    long = {name: rows for name, rows in found.items() if len(rows) >= _SHORTEST_SHEET} or found
    channels = []
    for sheet, rows in long.items():
        try:
            layout = Layout.of(rows[:HEAD_ROWS], ".")
            columns = layout.channels(path, *layout.parse(rows[len(layout.header) :]))
        except InputError as error:
            raise InputError(f"sheet {sheet!r}: {error}") from None
        if len(long) > 1:
            columns = [replace(c, name=f"{sheet}/{c.name}".rstrip("/")) for c in columns]
        channels += columns
    return channels
