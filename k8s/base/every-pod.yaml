# A patch for every deployment and job.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: spallwatch
          image: spallwatch:0.1.0
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: SPALLWATCH_KAFKA_USERNAME
              valueFrom: {secretKeyRef: {name: spallwatch, key: kafka-username, optional: true}}
            - name: SPALLWATCH_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: spallwatch, key: kafka-password, optional: true}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: plant, mountPath: /etc/spallwatch, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 2Gi}
        - name: plant
          configMap: {name: plant}
