apiVersion: batch/v1
kind: CronJob
metadata:
  name: endcap-retrain
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A version that the gates refused would only be refused again.
      backoffLimit: 0
      activeDeadlineSeconds: 43200
      template:
        metadata:
          labels: {app.kubernetes.io/component: retrain}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: retrain
              image: endcap:0.1.0
              args: [retrain, /data]
              envFrom:
                - secretRef: {name: endcap-stores}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: home, mountPath: /var/lib/endcap}
                - {name: scratch, mountPath: /tmp}
                - {name: exports, mountPath: /data, readOnly: true}
          volumes:
            - {name: home, emptyDir: {}}
            - {name: scratch, emptyDir: {}}
            - name: exports
              persistentVolumeClaim: {claimName: endcap-exports, readOnly: true}
