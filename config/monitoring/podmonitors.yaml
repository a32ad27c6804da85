apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: toolbelt-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: toolbelt
  podMetricsEndpoints:
  - port: metrics
    # The namespace label is that of the server or toolset, not the operator's.
    honorLabels: true
    relabelings:
    - {targetLabel: job, replacement: toolbelt-operator}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: toolbelt-adapters
spec:
  namespaceSelector:
    any: true
  selector:
    matchExpressions:
    - {key: mcp.toolbelt.dev/toolset, operator: Exists}
  podMetricsEndpoints:
  - port: toolbelt-admin
    relabelings:
    - {targetLabel: job, replacement: toolbelt-adapter}
