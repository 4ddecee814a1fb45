apiVersion: apps/v1
kind: Deployment
metadata:
  name: openset
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: openset}
  template:
    metadata:
      labels: {app.kubernetes.io/component: openset}
    spec:
      containers:
        - name: spallwatch
          args: [serve, openset]
          resources:
            requests: {cpu: 100m, memory: 300Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: openset
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: openset}
