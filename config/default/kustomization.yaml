# The whole install. An overlay names the image that was pushed:
#
#   images: [{name: localhost/toolbelt, newName: registry.example.com/toolbelt, newTag: dev}]
#
# The namespace is part of the admission policy's expression. To install in
# another, use the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- ../crd
- ../policy
- ../rbac
- ../manager
- ../webhook
