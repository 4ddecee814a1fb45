apiVersion: apps/v1
kind: Deployment
metadata:
  name: cases
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: cases}
  template:
    metadata:
      labels: {app.kubernetes.io/component: cases}
    spec:
      containers:
        - name: spallwatch
          args: [serve, cases]
          resources:
            requests: {cpu: 100m, memory: 300Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cases
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: cases}
