# The base with mutual TLS on both ports. The Secret endcap-tls has tls.crt, tls.key and ca.crt.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - path: server.yaml
