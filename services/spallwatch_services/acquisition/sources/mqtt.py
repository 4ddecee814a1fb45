"""Captures from an MQTT broker. A message is acknowledged only once it is safe or rejected."""

import logging
import threading

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from spallwatch.errors import InputError
from spallwatch.plant.assets import UnmappedError
from spallwatch.v1.transport_pb2 import Capture
from spallwatch_services.acquisition.sources.payloads import read_payload
from spallwatch_services.acquisition.sources.settings import MqttSettings
from spallwatch_services.runtime.intake import Publish, Reject, check_capture, rejection
from spallwatch_services.runtime.network import client_tls

_log = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 10.0
_KEEPALIVE_S = 20


class MqttSource:
    """Subscribes at QoS 1 in a lasting session, so the broker holds all that is unacknowledged.

    Any failure ends the connection, and the broker sends the same messages again on the next.
    """

    def __init__(self, settings: MqttSettings, publish: Publish, reject: Reject) -> None:
        self._settings, self._publish, self._reject = settings, publish, reject
        files = settings.ca_file, settings.cert_file, settings.key_file
        self._tls = client_tls("MQTT", *files) if settings.tls else None
        self._address = f"{settings.host}:{settings.port}"
        self._pause_s = _FIRST_PAUSE_S

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._session(stopping)
            except OSError as error:
                _log.warning("MQTT %s: %s; trying again", self._address, error)
            except Exception:
                _log.exception("MQTT %s failed; trying again", self._address)
            stopping.wait(self._pause_s)
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)

    def _session(self, stopping: threading.Event) -> None:
        settings = self._settings
        client = Client(
            CallbackAPIVersion.VERSION2,
            settings.client_id,
            clean_session=False,
            reconnect_on_failure=False,
        )
        if settings.username:
            client.username_pw_set(settings.username, settings.password.get_secret_value() or None)
        if self._tls:
            client.tls_set_context(self._tls)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        # paho acknowledges a message when this returns, and not if it raises.
        client.on_message = self._on_message
        client.connect(settings.host, settings.port or 0, _KEEPALIVE_S)
        try:
            while not stopping.is_set():
                if client.loop(0.2) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                    raise ConnectionError(
                        "the connection ended (is the broker down, does it expect TLS, or does "
                        f"another client use the id {settings.client_id!r}?)"
                    )
        finally:
            client.disconnect()
            if connection := client.socket():
                connection.close()

    def _on_connect(
        self, client: Client, _: object, flags: ConnectFlags, reason: ReasonCode, __: object
    ) -> None:
        if reason.is_failure:
            raise ConnectionError(f"the broker refused the connection: {reason}")
        client.subscribe(self._settings.topic, qos=1)

    def _on_subscribe(
        self, client: Client, _: object, mid: int, reasons: list[ReasonCode], __: object
    ) -> None:
        topic = self._settings.topic
        if reasons[0].is_failure:
            raise ConnectionError(f"the broker refused the subscription to {topic}")
        _log.info("MQTT %s: subscribed to %s", self._address, topic)

    def _on_message(self, client: Client, _: object, message: MQTTMessage) -> None:
        # An empty message only clears a retained one.
        if not message.payload:
            return
        capture, levels = Capture(), message.topic.split("/")
        try:
            try:
                capture = read_payload(bytes(message.payload))
            finally:
                capture.source = f"mqtt:{message.topic}"
                if len(levels) > 2 and not (capture.facts.machine or capture.facts.point):
                    capture.facts.machine, capture.facts.point = levels[-2:]
            check_capture(capture)
            self._publish(capture)
        except InputError as error:
            self._reject(rejection(capture, str(error), unmapped=isinstance(error, UnmappedError)))
        self._pause_s = _FIRST_PAUSE_S
