# The overlay for existing servers, with KEDA logging in to Kafka as the services do.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: spallwatch

resources:
  - ../existing
  - kafka-login.yaml

components:
  - ../../components/keda

patches:
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/authenticationRef, value: {name: kafka}}
      - {op: add, path: /spec/triggers/0/metadata/sasl, value: scram_sha512}
      - {op: add, path: /spec/triggers/0/metadata/tls, value: enable}
