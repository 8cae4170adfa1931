apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fanbus
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: fanbus
