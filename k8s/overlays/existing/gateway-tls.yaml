apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  template:
    spec:
      containers:
        - name: spallwatch
          env:
            - {name: SPALLWATCH_TLS_CERT, value: /etc/tls/tls.crt}
            - {name: SPALLWATCH_TLS_KEY, value: /etc/tls/tls.key}
          volumeMounts:
            - {name: tls, mountPath: /etc/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: spallwatch-tls}
