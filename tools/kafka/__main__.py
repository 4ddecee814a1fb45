"""`make kafka`: a throwaway broker with spallwatch's topics, until Ctrl-C."""

import argparse
import signal
import threading

from spallwatch_services.runtime import admin
from spallwatch_services.runtime.settings import Settings
from tools.kafka.broker import running_broker

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=9092, help="0 takes a free one")
port = parser.parse_args().port

stopping = threading.Event()
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: stopping.set())
with running_broker(port) as broker:
    settings = Settings(kafka_bootstrap=broker.bootstrap)
    with admin.connected(settings) as client:
        admin.create_topics(client, settings)
    print("Kafka is up, with its topics. Ctrl-C ends it and deletes its data.")
    print(f"export SPALLWATCH_KAFKA_BOOTSTRAP={broker.bootstrap}", flush=True)
    stopping.wait()
