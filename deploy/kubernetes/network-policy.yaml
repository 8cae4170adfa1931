apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fanbus
spec:
  podSelector: &nodes
    matchLabels:
      app.kubernetes.io/name: fanbus
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: bus
      from:
        - podSelector: *nodes
    # Clients and Prometheus: pods of this namespace, and of those with the label.
    - ports:
        - port: redis
        - port: http
      from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              fanbus-client: "true"
