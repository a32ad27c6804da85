apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: toolbelt
webhooks:
- name: inject.mcp.toolbelt.dev
  admissionReviewVersions: [v1]
  # The operator fills in caBundle.
  clientConfig:
    service:
      name: toolbelt
      namespace: toolbelt-system
      path: /inject
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
  # Only pods that ask for tools depend on the operator being up.
  objectSelector:
    matchExpressions:
    - {key: mcp.toolbelt.dev/toolset, operator: Exists}
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  sideEffects: None
  timeoutSeconds: 10
