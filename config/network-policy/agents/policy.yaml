# For a namespace of agents that denies traffic by default. In any other it would
# cut off the rest of their egress. Remote servers need rules of your own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: toolbelt-agents
spec:
  podSelector:
    matchExpressions:
    - {key: mcp.toolbelt.dev/toolset, operator: Exists}
  policyTypes: [Egress]
  egress:
  - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
  # Each managed server's own policy decides who gets in.
  - ports: [{port: 4629}]
    to:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
        - {key: mcp.toolbelt.dev/workload, operator: Exists}
