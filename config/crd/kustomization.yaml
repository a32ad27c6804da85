apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/mcp.toolbelt.dev_agenttoolsets.yaml
- bases/mcp.toolbelt.dev_mcpservers.yaml
