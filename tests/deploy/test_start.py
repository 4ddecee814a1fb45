"""Starts every service and job with the command and environment that its manifest gives.

Only what a container engine would provide is replaced: host names, ports and the image's files.
"""

import os
import re
import secrets
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from spallwatch.v1.api_pb2 import ListAlarmsRequest
from spallwatch.v1.api_pb2_grpc import MonitoringStub
from spallwatch.v1.plant_pb2 import Alarm
from spallwatch_services.gateway.client import connect
from tools.check_deploy.containers import compose_containers, image_files, kubernetes_containers
from tools.kafka.broker import free_port
from tools.kafka.cluster import wait_for

pytestmark = [pytest.mark.kafka, pytest.mark.postgres]


class Host:
    """Runs containers as processes on loopback."""

    def __init__(self, folder, bootstrap, database, stack):
        self.folder, self._stack, self._probe_ports = folder, stack, {}
        self.grpc_address = f"127.0.0.1:{(grpc_port := free_port())}"
        self._own = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "SPALLWATCH_TOPIC_PREFIX": f"plant{secrets.token_hex(3)}",
        }
        self._stand_ins = image_files() | {
            "kafka:9092": bootstrap,
            "postgres:5432/spallwatch": f"127.0.0.1:{database.port}{database.path}",
            "gateway:50051": self.grpc_address,
            "/var/lib/spallwatch": str(folder),
            "0.0.0.0": "127.0.0.1",
            "50051": str(grpc_port),
            "8080": str(free_port()),
        }

    def start(self, container, command=None):
        probe_port = self._probe_ports.setdefault(container.name, str(free_port()))
        stand_ins = self._stand_ins | {"9100": probe_port}

        def local(text):
            return re.sub("|".join(map(re.escape, stand_ins)), lambda m: stand_ins[m[0]], text)

        with (self.folder / f"{'probe' if command else container.name}.log").open("ab") as log:
            process = subprocess.Popen(
                [local(word) for word in command or container.command],
                env={name: local(text) for name, text in container.environment.items()} | self._own,
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def healthy(self, container, process):
        assert process.poll() is None, self.log(container)
        return not any(self.start(container, probe).wait(60) for probe in container.probes)

    def log(self, container):
        return (self.folder / f"{container.name}.log").read_text()[-3000:]


@pytest.mark.parametrize("deployment", ["compose", "trial"])
def test_the_demo_plant_raises_its_alarm(deployment, kafka, postgres_url, tmp_path, monkeypatch):
    database, token = urlsplit(postgres_url), secrets.token_hex(16)
    if deployment == "compose":
        containers = compose_containers()
        (tmp_path / "database-password").write_text(database.password)
    else:
        secret = {"write-tokens": token, "database-password": database.password}
        containers = kubernetes_containers(deployment, secret)
    with ExitStack() as stack:
        host = Host(tmp_path, kafka.bootstrap, database, stack)
        for _ in range(2):
            for job, process in [(c, host.start(c)) for c in containers if c.job]:
                assert process.wait(180) == 0, host.log(job)
        running = [(c, host.start(c)) for c in containers if not c.job]
        for container, process in running:
            wait_for(partial(host.healthy, container, process), 240, every_s=1)

        if deployment == "compose":
            token = (tmp_path / "read-token").read_text()
        monkeypatch.setenv("SPALLWATCH_TOKEN", token)
        stub = MonitoringStub(stack.enter_context(connect(host.grpc_address)))

        def damaged():
            for container, process in running:
                assert process.poll() is None, host.log(container)
            alarms = stub.ListAlarms(ListAlarmsRequest(machine="fan-pump-1"), timeout=60).alarms
            return [alarm for alarm in alarms if alarm.kind == Alarm.KIND_BEARING]

        assert wait_for(damaged, 240, every_s=1)[0].point == "drive-end"
        for _, process in reversed(running):
            process.terminate()
        for container, process in running:
            assert process.wait(60) == 0, host.log(container)
