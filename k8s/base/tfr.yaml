apiVersion: apps/v1
kind: Deployment
metadata:
  name: tfr
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: tfr}
  template:
    metadata:
      labels: {app.kubernetes.io/component: tfr}
    spec:
      containers:
        - name: spallwatch
          args: [serve, tfr]
          resources:
            requests: {cpu: 200m, memory: 300Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tfr
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: tfr}
