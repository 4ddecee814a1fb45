"""A service's life: logs, probes, waiting for Kafka, and draining on a signal."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from kafka.errors import KafkaError

from spallwatch.errors import InputError
from spallwatch_services.runtime import admin, logs, metrics
from spallwatch_services.runtime.bus import Bus
from spallwatch_services.runtime.probes import Health, start_probes
from spallwatch_services.runtime.settings import Settings
from spallwatch_services.runtime.tuning import tune_process

log = logging.getLogger(__name__)

DRAIN_S = 20
WATCH_EVERY_S = 2


@contextmanager
def open_bus(name: str, settings: Settings, health: Health | None = None) -> Iterator[Bus]:
    """Raises `ConnectionError` if the broker or a topic is not there."""
    with admin.connected(settings) as client:
        bus = Bus(name, settings, admin.partition_count(client, settings), health)
    with closing(bus):
        yield bus


def serve(name: str, service: Callable[[Bus], None], settings: Settings) -> int:
    """Run `service` until SIGTERM or SIGINT, and return the exit status."""
    logs.configure(name, settings)
    tune_process()
    health = Health()
    probes = start_probes(health, settings.probe_host, settings.probe_port)
    log.info("started", extra={"fields": {"probe_port": probes.server_port}})
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: health.stopping.set())
    threading.Thread(target=_limit_drain, args=(health,), daemon=True).start()
    try:
        if _wait_for_kafka(settings, health):
            with open_bus(name, settings, health) as bus:
                threading.Thread(target=_watch_broker, args=(bus,), daemon=True).start()
                service(bus)
    except InputError as error:
        log.error("%s", error)
        return 2
    except Exception:
        log.exception("stopping; the uncommitted messages will be read again")
        return 1
    finally:
        health.stopping.set()
    log.info("drained")
    return 0


def _wait_for_kafka(settings: Settings, health: Health) -> bool:
    while not health.stopping.is_set():
        health.loop_turned()
        try:
            with admin.connected(settings) as client:
                admin.partition_count(client, settings)
                return True
        except ConnectionError as error:
            log.warning("waiting: %s", error)
            health.stopping.wait(2)
    return False


def _watch_broker(bus: Bus) -> None:
    while not bus.stopping.is_set():
        with suppress(ConnectionError, KafkaError), admin.connected(bus.settings) as client:
            while not bus.stopping.is_set():
                for name in list(bus.positions):
                    places = admin.positions(client, bus.settings, name, bus.partitions)
                    bus.positions[name] = places
                metrics.LAG.set(sum(end - done for done, end in bus.positions[bus.service]))
                bus.health.broker_answered()
                bus.stopping.wait(WATCH_EVERY_S)
        bus.stopping.wait(1)


def _limit_drain(health: Health) -> None:
    """Ending at any moment is safe, so a drain that hangs on a lost broker is cut short."""
    health.stopping.wait()
    time.sleep(DRAIN_S)
    log.error("not drained after %d s; the uncommitted messages will be read again", DRAIN_S)
    os._exit(1)
