apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolbelt
  namespace: toolbelt-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: toolbelt
