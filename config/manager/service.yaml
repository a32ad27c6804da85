apiVersion: v1
kind: Service
metadata:
  name: toolbelt
  namespace: toolbelt-system
  labels:
    app.kubernetes.io/name: toolbelt
spec:
  selector:
    app.kubernetes.io/name: toolbelt
  ports:
  - {name: webhook, appProtocol: https, port: 443, targetPort: webhook}
  - {name: metrics, appProtocol: http, port: 8080, targetPort: metrics}
