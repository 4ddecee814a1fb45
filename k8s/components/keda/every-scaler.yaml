# Never 0: fusion takes a detector that sends no heartbeat for dead.
- {op: add, path: /spec/minReplicaCount, value: 1}
# More replicas than partitions would stand idle.
- {op: add, path: /spec/maxReplicaCount, value: 12}
- {op: add, path: /spec/triggers/0/metadata/bootstrapServersFromEnv, value: SPALLWATCH_KAFKA_BOOTSTRAP}
- {op: add, path: /spec/triggers/0/metadata/offsetResetPolicy, value: earliest}
# For each replica: a few seconds of its work.
- {op: add, path: /spec/triggers/0/metadata/lagThreshold, value: "1000"}
# Kafka 4 no longer speaks the protocol version that KEDA assumes.
- {op: add, path: /spec/triggers/0/metadata/version, value: 3.6.0}
