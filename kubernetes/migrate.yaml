apiVersion: batch/v1
kind: Job
metadata: { name: retentia-migrate }
spec:
  ttlSecondsAfterFinished: 300 # A Job cannot be changed, so it must be gone before the next version is applied.
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: retentia
          command: [retentia, migrate]
          resources: { requests: { cpu: 250m, memory: 512Mi } }
