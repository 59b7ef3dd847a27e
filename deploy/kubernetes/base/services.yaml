# Its name resolves to every ready pod, so that a gRPC client can take turns among them.
apiVersion: v1
kind: Service
metadata:
  name: endcap
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: server}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 8888, targetPort: http}
---
# An HTTP client takes the first address that it is given, so it needs one that spreads connections.
apiVersion: v1
kind: Service
metadata:
  name: endcap-json
spec:
  selector: {app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 8888, targetPort: http}
