apiVersion: apps/v1
kind: Deployment
metadata:
  name: transform
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: transform}
  template:
    metadata:
      labels: {app.kubernetes.io/component: transform}
    spec:
      containers:
        - name: spallwatch
          args: [serve, transform]
          resources:
            requests: {cpu: 500m, memory: 300Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: transform
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: transform}
