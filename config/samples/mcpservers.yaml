apiVersion: mcp.toolbelt.dev/v1alpha1
kind: McpServer
metadata:
  name: text
  labels: {sample: "true"}
spec:
  description: Counts and converts text
  url: http://127.0.0.1:4631/mcp
---
apiVersion: mcp.toolbelt.dev/v1alpha1
kind: McpServer
metadata:
  name: notes
  labels: {sample: "true"}
spec:
  description: Keeps short notes
  url: http://127.0.0.1:4632/mcp
  auth:
    bearer: {secretKeyRef: {name: notes, key: token}}
---
apiVersion: v1
kind: Secret
metadata:
  name: notes
stringData:
  token: sample-notes-token
