"""Pages of a list. A token holds the last row's key, so the last page is as quick as the first."""

import base64
from collections.abc import Sequence

import sqlalchemy as sa

from spallwatch.errors import InputError

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 1000
# A gRPC client refuses a message over 4 MiB unless it is told otherwise.
MAX_PAGE_BYTES = 3_000_000

Key = tuple[int, str]


def page_size(asked: int) -> int:
    if asked < 0:
        raise InputError(f"page_size is {asked}, but cannot be negative")
    return min(asked or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)


def token_of(key: Key) -> str:
    return base64.urlsafe_b64encode(f"{key[0]} {key[1]}".encode()).decode()


def key_of(token: str) -> Key:
    try:
        number, name = base64.urlsafe_b64decode(token).decode().split(" ", 1)
        if abs(int(number)) < 2**63 and "\0" not in name:
            return int(number), name
    except ValueError:
        pass
    raise InputError("page_token is not the next_page_token of an earlier page")


def count_that_fit(sizes: Sequence[int], limit: int = MAX_PAGE_BYTES) -> int:
    """How many leading items to take: at least one, and within `limit` bytes if more."""
    total = 0
    for count, size in enumerate(sizes):
        total += size
        if count and total > limit:
            return count
    return len(sizes)


def newest_first(
    connection: sa.Connection, query: sa.Select, asked: int, token: str
) -> tuple[Sequence[sa.Row], str]:
    """A page of `query`, which selects `time` and `id`, and the token of the next page."""
    size = page_size(asked)
    columns = query.selected_columns
    if token:
        query = query.where(sa.tuple_(columns.time, columns.id) < key_of(token))
    query = query.order_by(columns.time.desc(), columns.id.desc()).limit(size + 1)
    rows = connection.execute(query).all()
    if "message" in columns:
        size = count_that_fit([len(row.message) for row in rows[:size]])
    if len(rows) <= size:
        return rows, ""
    return rows[:size], token_of((rows[size - 1].time, rows[size - 1].id))
