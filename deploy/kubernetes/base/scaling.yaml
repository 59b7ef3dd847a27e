apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: endcap
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: endcap}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: endcap
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: server}
