apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: toolbelt
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: toolbelt
subjects:
- kind: ServiceAccount
  name: toolbelt
  namespace: toolbelt-system
