# The seven services and two jobs. An overlay says where Kafka and the database are.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - acquisition.yaml
  - transform.yaml
  - openset.yaml
  - cases.yaml
  - tfr.yaml
  - fusion.yaml
  - gateway.yaml
  - jobs.yaml
  - network-policies.yaml

patches:
  - path: every-pod.yaml
    target: {kind: Deployment|Job}
  - path: every-service.yaml
    target: {kind: Deployment}

labels:
  - pairs: {app.kubernetes.io/name: spallwatch}
    includeTemplates: true

# The names get a hash of the content, so a change restarts the pods.
configMapGenerator:
  - name: settings
    literals:
      - SPALLWATCH_PLANT=/etc/spallwatch/plant.yaml
      - SPALLWATCH_PROBE_HOST=0.0.0.0
      - SPALLWATCH_PROBE_PORT=9100
  - name: plant
