"""Both Kafka clients over SASL and TLS."""

import signal
import subprocess
from contextlib import closing

import pytest
from kafka.admin import UserScramCredentialUpsertion

from spallwatch.v1.diagnosis_pb2 import Diagnosis
from spallwatch_services.runtime import admin
from spallwatch_services.runtime.serving import open_bus
from spallwatch_services.runtime.settings import Settings
from spallwatch_services.runtime.topics import RESULTS
from tools.kafka import load
from tools.kafka.broker import free_port, running_broker
from tools.kafka.cluster import Cluster, wait_for

pytestmark = pytest.mark.kafka
PASSWORD = "correct-horse-battery"


def certificate(folder):
    """The paths of a new self-signed certificate for 127.0.0.1 and of its key."""
    folder.mkdir()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=kafka -out cert.pem"
    request += " -keyout key.pem -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


def test_services_log_in_over_tls_and_log_no_secret(tmp_path):
    port, (cert, key) = free_port(), certificate(tmp_path / "broker")
    module = "org.apache.kafka.common.security.scram.ScramLoginModule"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": key.read_text().replace("\n", " "),
        "ssl.keystore.certificate.chain": cert.read_text().replace("\n", " "),
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{module} required;",
    }
    environment = {
        "SPALLWATCH_KAFKA_BOOTSTRAP": f"127.0.0.1:{port}",
        "SPALLWATCH_KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "SPALLWATCH_KAFKA_USERNAME": "plant",
        "SPALLWATCH_KAFKA_PASSWORD": PASSWORD,
        "SPALLWATCH_KAFKA_CA_FILE": str(cert),
        "SPALLWATCH_KAFKA_PARTITIONS": "1",
        "SPALLWATCH_LOG_LEVEL": "DEBUG",
    }
    with (
        running_broker(0, {port: "SASL_SSL"}, properties) as broker,
        closing(Cluster(environment, tmp_path)) as cluster,
    ):
        with admin.connected(Settings(kafka_bootstrap=broker.bootstrap)) as client:
            login = UserScramCredentialUpsertion("plant", "SCRAM-SHA-512", PASSWORD)
            client.alter_user_scram_credentials([login])
        refused = [
            cluster.add("transform", SPALLWATCH_KAFKA_PASSWORD=f"not-{PASSWORD}"),
            cluster.add("transform", SPALLWATCH_KAFKA_CA_FILE=str(certificate(tmp_path / "x")[0])),
        ]
        wait_for(lambda: cluster.spallwatch("topics").returncode == 0)
        cluster.start("acquisition", "transform", "fusion")
        with open_bus("test", cluster.settings) as bus:
            bus.publish(load.capture("m", 1_700_000_000, load.signal("", 30), rpm=0))
            wait_for(lambda: load.values(bus, RESULTS, Diagnosis))
        for replica in refused:
            wait_for(lambda one=replica: "waiting: Kafka at" in one.log.read_text())
            assert not replica.ready()
        assert "check that it runs and the login" in refused[0].log.read_text()
        assert "CERTIFICATE_VERIFY_FAILED" in refused[1].log.read_text()
        for replica in cluster.replicas:
            replica.process.send_signal(signal.SIGTERM)
        for replica in cluster.replicas:
            replica.process.wait(60)
            assert PASSWORD not in replica.log.read_text()
