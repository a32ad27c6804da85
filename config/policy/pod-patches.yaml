# RBAC can only let the operator patch whole pods. This narrows that to the one
# annotation that makes the kubelet refresh a pod's volumes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: toolbelt-pod-patches
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [UPDATE]
  matchConditions:
  - name: operator
    expression: request.userInfo.username == 'system:serviceaccount:toolbelt-system:toolbelt'
  variables:
  - name: after
    expression: object.metadata.?annotations.orValue({})
  - name: before
    expression: oldObject.metadata.?annotations.orValue({})
  validations:
  - expression: >-
      object.spec == oldObject.spec &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      variables.after.all(key, key == 'mcp.toolbelt.dev/refresh' || variables.before[?key] == variables.after[?key]) &&
      variables.before.all(key, key in variables.after)
    message: the operator may change only a pod's annotation mcp.toolbelt.dev/refresh
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: toolbelt-pod-patches
spec:
  policyName: toolbelt-pod-patches
  validationActions: [Deny]
