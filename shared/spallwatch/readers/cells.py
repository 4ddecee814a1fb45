"""Text files and workbooks as rows of text cells."""

import csv
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from spallwatch.errors import InputError
from spallwatch.readers.recording import MB

DELIMITERS = ",;\t|"
MAX_UNZIPPED_BYTES = 500 * MB

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    """Unicode or Western Windows text, with every line ending in a line feed."""
    from charset_normalizer import from_path

    match = from_path(path, cp_isolation=_ENCODINGS, threshold=1e9).best()
    if match is None or "\0" in str(match):
        raise InputError("it is not text, and its name does not end like a known format's")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def lines(text: str) -> Iterator[str]:
    """In parts, since a `StringIO` takes four bytes a character."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + (1 << 16)) + 1 or len(text)
        yield from io.StringIO(text[start:stop])
        start = stop


def split(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines(text), delimiter=delimiter, skipinitialspace=True)


def clean(cell: str) -> str:
    """Without the padding and the invisible marks that copying and pasting leave."""
    return cell.strip().strip("\ufeff\u200b\u200e\u200f").strip()


def sheets(path: Path) -> dict[str, list[list[str]]]:
    """The visible sheets that hold something, by name, from cell A1."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNZIPPED_BYTES:
                raise InputError(
                    f"the workbook unpacks to over {MAX_UNZIPPED_BYTES // MB} MB: save it as CSV"
                )
    with CalamineWorkbook.from_path(path) as book:
        found = {
            sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    return {name: [list(map(_text, row)) for row in rows] for name, rows in found.items() if rows}


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
