# scaling.yaml sets the replicas. On SIGTERM a worker checkpoints its jobs, uploads them, and queues them again.
apiVersion: apps/v1
kind: Deployment
metadata: { name: retentia-cpu-worker }
spec:
  selector: { matchLabels: { app: retentia-cpu-worker } }
  template:
    metadata: { labels: { app: retentia-cpu-worker } }
    spec:
      terminationGracePeriodSeconds: 300
      containers:
        - name: retentia
          command: [retentia, worker, --slots, "1"]
          env: [{ name: OMP_NUM_THREADS, value: "4" }] # Or it would go by the node's cores.
          startupProbe: { exec: { command: [retentia, worker, --check] }, timeoutSeconds: 30, failureThreshold: 30 }
          livenessProbe: { exec: { command: [retentia, worker, --check] }, timeoutSeconds: 30, periodSeconds: 120 }
          resources: { requests: { cpu: "4", memory: 8Gi, ephemeral-storage: 40Gi } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: retentia-gpu-worker }
spec:
  selector: { matchLabels: { app: retentia-gpu-worker } }
  template:
    metadata: { labels: { app: retentia-gpu-worker } }
    spec:
      terminationGracePeriodSeconds: 300
      tolerations: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
      containers:
        - name: retentia
          command: [retentia, worker]
          env: [{ name: OMP_NUM_THREADS, value: "4" }]
          startupProbe: { exec: { command: [retentia, worker, --check] }, timeoutSeconds: 30, failureThreshold: 30 }
          livenessProbe: { exec: { command: [retentia, worker, --check] }, timeoutSeconds: 30, periodSeconds: 120 }
          resources:
            requests: { cpu: "4", memory: 16Gi, ephemeral-storage: 40Gi }
            limits: { nvidia.com/gpu: "1" }
