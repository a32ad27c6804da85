# These extend the built-in view, edit and admin roles. The admission policy
# keeps them from granting more than their holder already has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolbelt-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [mcp.toolbelt.dev]
  resources: [mcpservers, agenttoolsets]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolbelt-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [mcp.toolbelt.dev]
  resources: [mcpservers, agenttoolsets]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
