# What the operator needs whichever namespaces it watches.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: toolbelt
  namespace: toolbelt-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolbelt-operator
rules:
# A server's sharing selects namespaces by their labels.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [toolbelt]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: toolbelt-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: toolbelt-operator
subjects:
- kind: ServiceAccount
  name: toolbelt
  namespace: toolbelt-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: toolbelt-operator
  namespace: toolbelt-system
rules:
# Leader election.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# The webhook's certificate.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [toolbelt]
  verbs: [get, update]
# Its own pod names the image to inject.
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: toolbelt-operator
  namespace: toolbelt-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: toolbelt-operator
subjects:
- kind: ServiceAccount
  name: toolbelt
  namespace: toolbelt-system
