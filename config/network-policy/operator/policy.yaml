# For the operator's namespace, if that denies traffic by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: toolbelt
  namespace: toolbelt-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: toolbelt
  policyTypes: [Ingress, Egress]
  ingress:
  # No selector can name the API server, which calls the webhook.
  - ports: [{port: webhook}]
  - ports: [{port: metrics}]
    from: [{namespaceSelector: {}}]
  # The operator calls the API server, and any server or registry that users name.
  egress: [{}]
