# Scales the stateless stages on their consumer lag. It needs KEDA in the cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - scaled-objects.yaml

patches:
  - path: every-scaler.yaml
    target: {kind: ScaledObject}
