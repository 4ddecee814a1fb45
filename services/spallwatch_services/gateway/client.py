"""A channel to a gateway, for the commands that call one."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc

from spallwatch.errors import InputError


def connect(address: str, ca_file: Path | None = None) -> grpc.Channel:
    """Sends SPALLWATCH_TOKEN with each call. Uses TLS for https://HOST:PORT, or with `ca_file`."""
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    target = address.removeprefix("https://").removeprefix("http://").rstrip("/")
    if ca_file or address.startswith("https://"):
        credentials = grpc.ssl_channel_credentials(ca_file.read_bytes() if ca_file else None)
        channel = grpc.secure_channel(target, credentials, options)
    else:
        channel = grpc.insecure_channel(target, options)
    token = os.environ.get("SPALLWATCH_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("SPALLWATCH_TOKEN must be ASCII text on one line")
    return grpc.intercept_channel(channel, _Bearer(token)) if token else channel


@contextlib.contextmanager
def explained(address: str) -> Iterator[None]:
    """Turns a failed call into an `InputError` that says what to do."""
    try:
        yield
    except grpc.RpcError as error:
        raise InputError(
            {
                grpc.StatusCode.UNAUTHENTICATED: "set SPALLWATCH_TOKEN to a token of the gateway",
                grpc.StatusCode.UNAVAILABLE: f"the gateway at {address} is not available: "
                f"{error.details()}",
            }.get(error.code(), error.details())
        ) from None


class _Bearer(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor):
    """gRPC's own call credentials refuse a channel without TLS, as loopback usually is."""

    def __init__(self, token: str) -> None:
        self._header = ("authorization", f"Bearer {token}")

    def intercept_unary_unary(self, continuation: Callable, details: Any, request: Any) -> Any:
        metadata = [*(details.metadata or ()), self._header]
        return continuation(details._replace(metadata=metadata), request)

    def intercept_unary_stream(self, continuation: Callable, details: Any, request: Any) -> Any:
        return self.intercept_unary_unary(continuation, details, request)
