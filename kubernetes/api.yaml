apiVersion: apps/v1
kind: Deployment
metadata: { name: retentia-api }
spec:
  replicas: 2
  selector: { matchLabels: { app: retentia-api } }
  template:
    metadata: { labels: { app: retentia-api } }
    spec:
      containers:
        - name: retentia
          command: [retentia, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
          env: # Workers are not given it.
            - name: RETENTIA_TOKEN
              valueFrom: { secretKeyRef: { name: retentia-token, key: token } }
          ports: [{ name: http, containerPort: 8000 }]
          startupProbe: { httpGet: { path: /, port: http }, periodSeconds: 5, failureThreshold: 60 }
          readinessProbe: { httpGet: { path: /, port: http }, periodSeconds: 10, timeoutSeconds: 5 }
          livenessProbe: { tcpSocket: { port: http }, periodSeconds: 30 }
          resources: { requests: { cpu: "1", memory: 2Gi, ephemeral-storage: 30Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: retentia }
spec:
  selector: { app: retentia-api }
  ports: [{ name: http, port: 8000, targetPort: http }]
