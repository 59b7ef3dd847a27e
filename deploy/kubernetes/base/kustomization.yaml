# docs/kubernetes.md explains how to use these.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, services.yaml, scaling.yaml, retrain.yaml]
labels:
  - pairs: {app.kubernetes.io/name: endcap}
    includeSelectors: true
