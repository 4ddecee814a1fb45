# A patch for the deployment of every service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      # A service gives up draining after 20 s.
      terminationGracePeriodSeconds: 30
      containers:
        - name: spallwatch
          ports:
            - {name: probes, containerPort: 9100}
          startupProbe:
            httpGet: {path: /livez, port: probes}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
