# A watch that runs unattended: it serves metrics and a page, and keeps a recording of each storm.
# Set the image, the Prometheus and the matcher. Scrape the Service as job="stormwatch" and load alerts.yaml.
# The port has no login, so keep it inside the cluster:
#
#   kubectl port-forward service/stormwatch 9092
apiVersion: v1
kind: Service
metadata:
  name: stormwatch
spec:
  selector: {app.kubernetes.io/name: stormwatch}
  ports:
    - {name: export, port: 9092}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: stormwatch-recordings
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stormwatch
spec:
  replicas: 1
  # The volume takes one writer.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: stormwatch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stormwatch}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watch
          image: stormwatch:latest
          imagePullPolicy: IfNotPresent
          args:
            - watch
            - --prometheus=http://prometheus:9090
            - --match=job="flags"
            - --export=0.0.0.0:9092
            - --record-dir=/recordings
            - --record-limit=1GiB
          ports:
            - {name: export, containerPort: 9092}
          # Ready whatever the state: the page is needed most when it is not green.
          readinessProbe:
            httpGet: {path: /snapshot.json, port: export}
          # 10,000 targets need about 500Mi while the past is read: raise the limit for a fleet of that size.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: recordings, mountPath: /recordings}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: recordings
          persistentVolumeClaim: {claimName: stormwatch-recordings}
        # For `kubectl exec` of replay, which keeps a past window in a temporary file.
        - name: tmp
          emptyDir: {}
