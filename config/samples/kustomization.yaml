# What "make run" applies. The URLs are those of its two sample servers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- mcpservers.yaml
- agenttoolset.yaml
- agenttoolset-search.yaml
