apiVersion: apps/v1
kind: Deployment
metadata:
  name: fusion
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: fusion}
  template:
    metadata:
      labels: {app.kubernetes.io/component: fusion}
    spec:
      containers:
        - name: spallwatch
          args: [serve, fusion]
          resources:
            requests: {cpu: 200m, memory: 300Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fusion
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: fusion}
