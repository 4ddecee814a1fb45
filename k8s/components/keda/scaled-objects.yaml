apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: transform
spec:
  scaleTargetRef: {name: transform}
  triggers:
    - type: kafka
      metadata: {consumerGroup: spallwatch.transform, topic: spallwatch.windows}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: openset
spec:
  scaleTargetRef: {name: openset}
  triggers:
    - type: kafka
      metadata: {consumerGroup: spallwatch.openset, topic: spallwatch.images}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: cases
spec:
  scaleTargetRef: {name: cases}
  triggers:
    - type: kafka
      metadata: {consumerGroup: spallwatch.cases, topic: spallwatch.spectra}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: tfr
spec:
  scaleTargetRef: {name: tfr}
  triggers:
    - type: kafka
      metadata: {consumerGroup: spallwatch.tfr, topic: spallwatch.tfrs}
