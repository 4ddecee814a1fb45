"""Which columns of a table are time, speed or signal."""

from spallwatch.readers.recording import Channel


def with_roles(channels: list[Channel]) -> list[Channel]:
    return channels
