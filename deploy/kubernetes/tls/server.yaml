apiVersion: apps/v1
kind: Deployment
metadata:
  name: endcap
spec:
  template:
    spec:
      containers:
        - name: server
          env:
            - {name: ENDCAP_TLS_CERT, value: /secrets/tls/tls.crt}
            - {name: ENDCAP_TLS_KEY, value: /secrets/tls/tls.key}
            - {name: ENDCAP_TLS_CLIENT_CA, value: /secrets/tls/ca.crt}
          volumeMounts:
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: endcap-tls, defaultMode: 0440}
