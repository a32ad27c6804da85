apiVersion: v1
kind: Namespace
metadata:
  name: toolbelt-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
