"""Creating the topics, and asking the broker about them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError, TopicAlreadyExistsError, for_code

from spallwatch.errors import InputError
from spallwatch_services.runtime import topics
from spallwatch_services.runtime.records import MAX_DEAD_LETTER_BYTES, MAX_RECORD_BYTES
from spallwatch_services.runtime.settings import Settings
from spallwatch_services.runtime.topics import INPUTS, TOPICS, Topic

_MINUTE_MS = 60_000
_DAY_MS = 1440 * _MINUTE_MS


@contextmanager
def connected(settings: Settings) -> Iterator[KafkaAdminClient]:
    """Raises `ConnectionError` for whatever goes wrong with the broker."""
    try:
        with closing(KafkaAdminClient(**settings.client(), request_timeout_ms=10_000)) as admin:
            yield admin
    except KafkaError as error:
        # The client reports a refused login or certificate as a time-out.
        doubts = ["that it runs", *["the login"] * settings.sasl, *["the CA file"] * settings.tls]
        hint = f"; check {' and '.join(doubts)}" if isinstance(error, KafkaTimeoutError) else ""
        raise ConnectionError(f"Kafka at {settings.kafka_bootstrap}: {error}{hint}") from None


def configuration(topic: Topic, settings: Settings) -> dict[str, str]:
    # The broker's clock is the only one that the stages compare.
    config: dict[str, object] = {
        "message.timestamp.type": "LogAppendTime",
        "max.message.bytes": MAX_RECORD_BYTES,
    }
    if topic is topics.DEAD_LETTERS:
        config["max.message.bytes"] = MAX_DEAD_LETTER_BYTES
        config |= {"cleanup.policy": "compact,delete", "retention.ms": 30 * _DAY_MS}
    elif topic.compacted:
        # Whoever starts reads all that is not yet compacted, so little may be left that way.
        config |= {
            "cleanup.policy": "compact",
            "segment.ms": 5 * _MINUTE_MS,
            "segment.bytes": 2**26,
            "min.cleanable.dirty.ratio": 0.2,
        }
    else:
        config |= {"cleanup.policy": "delete", "retention.ms": 7 * _DAY_MS, "segment.bytes": 2**27}
        if topic not in (topics.FINDINGS, topics.RESULTS):
            config["retention.bytes"] = settings.retention_bytes
    return {name: str(value) for name, value in config.items()}


def create_topics(admin: KafkaAdminClient, settings: Settings) -> list[str]:
    """Create those that are missing and return their names. Existing topics are left alone."""
    counts = _partition_counts(admin, settings)
    existing = [count for topic, count in counts.items() if topic.partitioned]
    partitions = existing[0] if existing else settings.kafka_partitions
    wanted = {
        settings.topic(topic): {
            "num_partitions": partitions if topic.partitioned else 1,
            "replication_factor": settings.kafka_replication,
            "configs": configuration(topic, settings),
        }
        for topic in TOPICS.values()
        if topic not in counts
    }
    created = []
    for answer in admin.create_topics(wanted, raise_errors=False)["topics"] if wanted else ():
        if not answer["error_code"]:
            created.append(answer["name"])
        elif for_code(answer["error_code"]) is not TopicAlreadyExistsError:
            raise InputError(f"Kafka refuses {answer['name']}: {answer['error_message']}")
    admin.wait_for_topics([settings.topic(topic) for topic in TOPICS.values()], 60_000)
    partition_count(admin, settings)
    return created


def partition_count(admin: KafkaAdminClient, settings: Settings) -> int:
    """Raises `ConnectionError` while a topic is missing, and `InputError` if they do not fit."""
    counts = _partition_counts(admin, settings)
    if missing := [topic for topic in TOPICS.values() if topic not in counts]:
        raise ConnectionError(
            f"there is no topic {settings.topic(missing[0])}: run `spallwatch topics`"
        )
    partitions = counts[topics.CAPTURES]
    for topic, count in counts.items():
        if count != (needed := partitions if topic.partitioned else 1):
            raise InputError(f"{settings.topic(topic)} has {count} partitions and needs {needed}")
    return partitions


def _partition_counts(admin: KafkaAdminClient, settings: Settings) -> dict[Topic, int]:
    names = {settings.topic(topic): topic for topic in TOPICS.values()}
    return {
        names[found["name"]]: len(found["partitions"])
        for found in admin.describe_topics(list(names))
        if not found["error_code"]
    }


def positions(
    admin: KafkaAdminClient, settings: Settings, service: str, partitions: int
) -> list[tuple[int, int]]:
    """The service's committed offset and the end of its topic, for each partition."""
    group = settings.group(service)
    places = [TopicPartition(settings.topic(INPUTS[service]), n) for n in range(partitions)]
    committed = admin.list_group_offsets(group)[group]
    ends = admin.list_partition_offsets(dict.fromkeys(places, OffsetSpec.LATEST))
    done = {place: position.offset for place, position in committed.items() if position.offset > 0}
    if unread := [place for place in places if place not in done]:
        firsts = admin.list_partition_offsets(dict.fromkeys(unread, OffsetSpec.EARLIEST))
        done |= {place: first.offset for place, first in firsts.items()}
    return [(done[place], ends[place].offset) for place in places]
