"""Sources that fetch captures, MQTT and the drop folder, each in a thread of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from spallwatch.plant.assets import Plant
from spallwatch_services.acquisition.sources.settings import source_settings
from spallwatch_services.runtime.intake import Publish, Reject


@contextmanager
def start_sources(plant: Plant | None, publish: Publish, reject: Reject) -> Iterator[None]:
    """Run the sources that the plant file or the environment sets up. Raises `InputError`.

    Leaving waits for the capture in hand. What is not yet safe stays with the broker or in the
    folder, and is taken at the next start.
    """
    settings = source_settings(plant)
    stopping = threading.Event()
    threads = []
    if settings.mqtt:
        from spallwatch_services.acquisition.sources.mqtt import MqttSource

        mqtt = MqttSource(settings.mqtt, publish, reject)
        threads.append(threading.Thread(target=mqtt.run, args=[stopping], name="mqtt"))
    if settings.folder:
        from spallwatch_services.acquisition.sources.folder import FolderSource

        folder = FolderSource(settings.folder, plant, publish, reject)
        threads.append(threading.Thread(target=folder.run, args=[stopping], name="folder"))
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
