apiVersion: apps/v1
kind: Deployment
metadata:
  name: endcap
spec:
  # It sets no `replicas`, which are the autoscaler's to choose.
  selector:
    matchLabels: {app.kubernetes.io/component: server}
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/component: server}
    spec:
      automountServiceAccountToken: false
      # Links would turn the name of each Service into variables, and ENDCAP_* are settings.
      enableServiceLinks: false
      # Longer than the server's --drain and --grace together.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: server}
      containers:
        - name: server
          image: endcap-serving:0.1.0
          args: [serve]
          envFrom:
            - secretRef: {name: endcap-stores}
          env:
            - {name: ENDCAP_TOKEN_FILE, value: /secrets/tokens/caller}
            - {name: ENDCAP_CATALOG_TOKEN_FILE, value: /secrets/tokens/catalog}
            - {name: ENDCAP_METRICS_TOKEN_FILE, value: /secrets/tokens/metrics}
            - {name: ENDCAP_ADMIN_TOKEN_FILE, value: /secrets/tokens/admin}
            # A client holds one connection to each pod, and a connection reaches one worker.
            - {name: ENDCAP_WORKERS, value: "1"}
            # A client looks for new pods only when a connection ends.
            - {name: ENDCAP_CONNECTION_AGE, value: "30"}
            - {name: ENDCAP_DRAIN, value: "10"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8888}
            # It never has TLS, since a probe cannot show a certificate. It serves only the two paths below.
            - {name: health, containerPort: 8889}
          startupProbe:
            httpGet: {port: health, path: /livez}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {port: health, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {port: health, path: /livez}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/endcap}
            - {name: scratch, mountPath: /tmp}
            - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
        - name: tokens
          secret: {secretName: endcap-tokens, defaultMode: 0440}
