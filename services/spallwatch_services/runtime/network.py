"""What decides whether a connection is private."""

import ipaddress
import ssl
from pathlib import Path

from spallwatch.errors import InputError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def client_tls(
    broker: str, ca_file: Path | None, cert_file: Path | None, key_file: Path | None
) -> ssl.SSLContext:
    """Checks the broker's certificate and name. `broker` says whose files an error is about."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            context.load_cert_chain(cert_file, key_file)
    except OSError as error:
        raise InputError(f"{broker}'s certificate files must be readable PEM: {error}") from None
    return context
