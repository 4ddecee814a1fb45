apiVersion: apps/v1
kind: Deployment
metadata:
  name: acquisition
spec:
  # Two replicas with one MQTT client id would take the connection from each other.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: acquisition}
  template:
    metadata:
      labels: {app.kubernetes.io/component: acquisition}
    spec:
      containers:
        - name: spallwatch
          args: [serve, acquisition]
          env:
            - name: SPALLWATCH_MQTT_PASSWORD
              valueFrom: {secretKeyRef: {name: spallwatch, key: mqtt-password, optional: true}}
          resources:
            requests: {cpu: 100m, memory: 300Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: acquisition
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: acquisition}
