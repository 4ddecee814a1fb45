apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/component: gateway}
    spec:
      containers:
        - name: spallwatch
          args: [serve, gateway]
          env:
            - {name: SPALLWATCH_HOST, value: 0.0.0.0}
            - {name: SPALLWATCH_HTTP_PORT, value: "8080"}
            - {name: SPALLWATCH_GRPC_PORT, value: "50051"}
            - name: SPALLWATCH_WRITE_TOKENS
              valueFrom: {secretKeyRef: {name: spallwatch, key: write-tokens}}
            - name: SPALLWATCH_READ_TOKENS
              valueFrom: {secretKeyRef: {name: spallwatch, key: read-tokens, optional: true}}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: spallwatch, key: database-password}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 50051}
          resources:
            requests: {cpu: 200m, memory: 300Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: grpc, port: 50051, targetPort: grpc}
