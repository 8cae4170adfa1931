# For clients, and for the status page.
apiVersion: v1
kind: Service
metadata:
  name: fanbus
  labels:
    app.kubernetes.io/name: fanbus
spec:
  selector:
    app.kubernetes.io/name: fanbus
  ports:
    - {name: redis, port: 6379, targetPort: redis}
    - {name: http, port: 8379, targetPort: http}
---
# For nodes to find each other, which they must do before they are ready.
apiVersion: v1
kind: Service
metadata:
  name: fanbus-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: fanbus
  ports:
    - {name: bus, port: 7379, targetPort: bus}
