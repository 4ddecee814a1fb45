apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-plant
spec:
  # Two at once would tell two stories of the same machines.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: demo-plant}
  template:
    metadata:
      labels: {app.kubernetes.io/component: demo-plant}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: spallwatch
          image: spallwatch:0.1.0
          args: [simulate, "gateway:50051"]
          env:
            - name: SPALLWATCH_TOKEN
              valueFrom: {secretKeyRef: {name: spallwatch, key: write-tokens}}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: demo-plant
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: demo-plant}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: gateway}
      ports: [{port: 50051}]
