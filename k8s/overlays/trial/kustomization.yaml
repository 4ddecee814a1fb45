# For trying it out: one Kafka, one PostgreSQL and the demo plant, with no TLS and no replication.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: spallwatch

resources:
  - ../../base
  - kafka.yaml
  - postgres.yaml
  - demo-plant.yaml

configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - SPALLWATCH_KAFKA_BOOTSTRAP=kafka:9092
      - SPALLWATCH_KAFKA_PARTITIONS=6
      - SPALLWATCH_RETENTION_BYTES=268435456
      - SPALLWATCH_DATABASE_URL=postgresql://spallwatch@postgres:5432/spallwatch
      - SPALLWATCH_RETENTION_DAYS=1
      - SPALLWATCH_PLANT=/usr/share/spallwatch/demo.yaml
  - name: kafka
    envs: [kafka.properties]
