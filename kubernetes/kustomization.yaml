# Needs PostgreSQL, Redis, a bucket, KEDA, and a Secret named retentia; see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [migrate.yaml, api.yaml, workers.yaml, scaling.yaml]
images:
  - { name: retentia, newName: registry.example.com/retentia, newTag: latest } # Your build of the Dockerfile.
patches:
  - path: pod.yaml
    target: { kind: Deployment|Job }
