"""Starts and stops all that a gateway runs, whether on Kafka or in one process."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from grpc_health.v1 import health
from grpc_health.v1.health_pb2 import HealthCheckResponse

from spallwatch.plant.assets import Plant
from spallwatch_services.gateway.access import Access
from spallwatch_services.gateway.api.context import Backend, Send
from spallwatch_services.gateway.api.methods import Watchers
from spallwatch_services.gateway.grpc_server import SERVICES, serving_grpc
from spallwatch_services.gateway.http_server import serving_http
from spallwatch_services.gateway.settings import GatewaySettings, authority
from spallwatch_services.gateway.store import events, retention
from spallwatch_services.gateway.store.cases import SyncedCases
from spallwatch_services.gateway.store.database import Database
from spallwatch_services.gateway.store.tables import now_us
from spallwatch_services.runtime.network import is_loopback

_CHECK_EVERY_S = 2.0
_EXPIRE_EVERY_S = 60.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Addresses:
    http_url: str
    grpc_address: str


@contextlib.contextmanager
def serving(
    settings: GatewaySettings, database: Database, send: Send, plant: Plant | None, model: str = ""
) -> Iterator[Addresses]:
    """Leaving the block lets calls finish, and tells watchers to come back."""
    backend = Backend(database, send, plant, model, Access(settings), SyncedCases(plant, model))
    watchers, checks = Watchers(), health.HealthServicer()
    if not (settings.tls_cert or is_loopback(settings.host)):
        _log.warning("tokens will cross the network unencrypted: set SPALLWATCH_TLS_CERT and _KEY")
    _report(checks, HealthCheckResponse.SERVING)
    keeper = threading.Thread(
        target=_keep_house, args=(settings, database, checks, watchers.closing), daemon=True
    )
    with (
        serving_http(backend, settings, watchers) as http_port,
        serving_grpc(backend, settings, watchers, checks) as grpc_port,
    ):
        keeper.start()
        try:
            scheme = "https" if settings.tls_cert else "http"
            yield Addresses(
                f"{scheme}://{authority(settings.host, http_port)}",
                authority(settings.host, grpc_port),
            )
        finally:
            checks.enter_graceful_shutdown()
            watchers.closing.set()
            keeper.join()


def _keep_house(
    settings: GatewaySettings,
    database: Database,
    checks: health.HealthServicer,
    closing: threading.Event,
) -> None:
    """Ties health to the database, and applies the retention settings."""
    days = settings.retention_days, settings.alarm_retention_days
    expire_at_s, more = 0.0, True
    while not closing.wait(0.1 if more else _CHECK_EVERY_S):
        try:
            with database.reading() as connection:
                events.span(connection)
            _report(checks, HealthCheckResponse.SERVING)
            if more or time.monotonic() > expire_at_s:
                expire_at_s = time.monotonic() + _EXPIRE_EVERY_S
                more = retention.expire(database, now_us(), *days)
        except ConnectionError as error:
            _log.warning("%s", error)
            _report(checks, HealthCheckResponse.NOT_SERVING)
            more = False


def _report(checks: health.HealthServicer, status: HealthCheckResponse.ServingStatus) -> None:
    for service in ("", *SERVICES):
        checks.set(service, status)
