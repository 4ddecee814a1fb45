"""One JSON object a line on stderr."""

import json
import logging
from datetime import UTC, datetime

from spallwatch_services.runtime.settings import Settings

# Below warnings, the Kafka clients log the bytes that they exchange, logins among them.
_CLIENTS = ("kafka", "aiokafka", "faust", "mode", "asyncio")
_REPEAT_S = 10


class JsonFormatter(logging.Formatter):
    def __init__(self, service: str, secret: str) -> None:
        super().__init__()
        self.service, self.secret = service, secret

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds"),
                "level": record.levelname,
                "service": self.service,
                "logger": record.name,
                "message": text.replace(self.secret, "***") if self.secret else text,
                **getattr(record, "fields", {}),
            }
        )


class _Calm(logging.Filter):
    """A client that has lost its broker says so many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last_s: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] not in _CLIENTS:
            return True
        line = (record.pathname, record.lineno)
        if record.created - self._last_s.get(line, 0) < _REPEAT_S:
            return False
        self._last_s[line] = record.created
        return True


def configure(service: str, settings: Settings) -> None:
    """A call's `extra={"fields": {...}}` becomes keys of its line."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(service, settings.kafka_password.get_secret_value()))
    handler.addFilter(_Calm())
    logging.basicConfig(level=settings.log_level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for client in _CLIENTS:
        logging.getLogger(client).setLevel(max(logging.WARNING, logging.root.level))
