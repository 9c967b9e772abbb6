# What every pod has. Its home is only a cache, so it needs no volume that lasts.
apiVersion: apps/v1
kind: Deployment
metadata: { name: any }
spec:
  template:
    spec:
      enableServiceLinks: false
      shareProcessNamespace: true # So that something reaps the processes of jobs.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: retentia
          image: retentia
          envFrom: [{ secretRef: { name: retentia } }]
          volumeMounts: [{ name: home, mountPath: /srv/retentia }]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes: [{ name: home, emptyDir: {} }]
