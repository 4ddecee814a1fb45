# For a Kafka and a PostgreSQL that you already run. Replace every example.com name, and plant.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: spallwatch

resources:
  - ../../base

images:
  - {name: spallwatch, newName: images.example.com/spallwatch}

replicas:
  - {name: gateway, count: 2}

configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - SPALLWATCH_KAFKA_BOOTSTRAP=kafka.example.com:9093
      - SPALLWATCH_KAFKA_SECURITY_PROTOCOL=SASL_SSL
      - SPALLWATCH_KAFKA_SASL_MECHANISM=SCRAM-SHA-512
      - SPALLWATCH_KAFKA_PARTITIONS=12
      - SPALLWATCH_KAFKA_REPLICATION=3
      - SPALLWATCH_DATABASE_URL=postgresql://spallwatch@postgres.example.com:5432/spallwatch?sslmode=require
  # Mounted at /etc/spallwatch. Add tables of points here, and a private CA's certificate for
  # SPALLWATCH_KAFKA_CA_FILE.
  - name: plant
    behavior: replace
    files: [plant.yaml]

patches:
  - path: gateway-tls.yaml
