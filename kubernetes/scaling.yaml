# A worker for each job that is running or could be. Jobs of one chain, such as a model's, take turns and count once.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: { name: retentia-database }
spec:
  secretTargetRef: [{ parameter: connection, name: retentia, key: RETENTIA_DATABASE_URL }]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: retentia-cpu-worker }
spec:
  scaleTargetRef: { name: retentia-cpu-worker }
  minReplicaCount: 1 # So that labels and erasures wait for no pod to start.
  maxReplicaCount: 8
  triggers:
    - type: postgresql
      authenticationRef: { name: retentia-database }
      metadata:
        targetQueryValue: "1"
        query: >-
          SELECT count(DISTINCT coalesce(chain, id)) FROM jobs
          WHERE status IN ('queued', 'running') AND device IN ('auto', 'cpu')
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: retentia-gpu-worker }
spec:
  scaleTargetRef: { name: retentia-gpu-worker }
  minReplicaCount: 0
  maxReplicaCount: 4
  triggers:
    - type: postgresql
      authenticationRef: { name: retentia-database }
      metadata:
        targetQueryValue: "1"
        query: >-
          SELECT count(DISTINCT coalesce(chain, id)) FROM jobs
          WHERE status IN ('queued', 'running') AND device = 'cuda'
