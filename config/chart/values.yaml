# The operator's image, which it also injects as the adapter.
image: localhost/toolbelt:dev
imagePullPolicy: ""
imagePullSecrets: []

replicas: 2

# Watch only these namespaces, and hold rights in no other. Empty means all.
watchNamespaces: []

# More flags of the manager, such as --allow-cidr=10.0.0.0/8.
extraArgs: []
# More variables of the manager, such as HTTPS_PROXY, as in a container.
extraEnv: []
# Variables of every injected adapter, such as OTEL_EXPORTER_OTLP_ENDPOINT.
adapterEnv: {}

# These are merged into the defaults of the manager's pod.
resources: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

crds:
  # Turn this off in every release but one.
  install: true

networkPolicy:
  # Let the operator work in a namespace that denies traffic by default.
  operator: false
  # Let agents in these default-deny namespaces reach DNS and managed servers.
  agentNamespaces: []
