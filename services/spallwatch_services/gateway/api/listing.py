"""What the calls that read stored records have in common."""

from collections.abc import Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from google.protobuf.message import Message as Proto

from spallwatch_services.gateway.api.context import Call
from spallwatch_services.gateway.errors import not_found
from spallwatch_services.gateway.store.paging import newest_first

P = TypeVar("P", bound=Proto)


def conditions(table: sa.Table, request: Any) -> list[sa.ColumnElement[bool]]:
    """Each field that the request sets and that names a column, and its `since` and `until`."""
    found = []
    for field, value in request.ListFields():
        if field.name == "since":
            found.append(table.c.time >= value.ToMicroseconds())
        elif field.name == "until":
            found.append(table.c.time < value.ToMicroseconds())
        elif field.name in table.c:
            found.append(table.c[field.name] == value)
    return found


def page(call: Call, request: Any, query: sa.Select) -> tuple[Sequence[sa.Row], str]:
    return call.read(lambda c: newest_first(c, query, request.page_size, request.page_token))


def listed(
    call: Call, request: Any, table: sa.Table, response: P, *more: sa.ColumnElement[bool]
) -> P:
    """`response`, whose list is named as the table is, filled with the page asked for."""
    query = sa.select(table.c.time, table.c.id, table.c.message)
    rows, token = page(call, request, query.where(*conditions(table, request), *more))
    add = getattr(response, table.name).add
    for _, _, message in rows:
        add().MergeFromString(message)
    response.MergeFrom(type(response)(next_page_token=token))  # type: ignore[call-arg]
    return response


def fetched(connection: sa.Connection, table: sa.Table, name: str, kind: type[P]) -> P:
    if (message := connection.scalar(sa.select(table.c.message).where(table.c.id == name))) is None:
        raise not_found(kind.DESCRIPTOR.name.lower(), name)
    return kind.FromString(message)
