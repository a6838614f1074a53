# Fleet agents behind a headless Service. Set the image and the stream URL, and create the token first:
#
#   kubectl create secret generic stormwatch --from-literal=token="$(openssl rand -hex 32)"
#
# Then, from inside the cluster, with the same token in STORMWATCH_TOKEN:
#
#   stormwatch watch --probe dns+http://stormwatch-fleet:9091 --allow-actions
apiVersion: v1
kind: Service
metadata:
  name: stormwatch-fleet
spec:
  clusterIP: None
  # An agent that is too busy to be ready must still be read, or its clients would go missing.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: stormwatch-fleet}
  ports:
    - {name: control, port: 9091}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stormwatch-fleet
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: stormwatch-fleet}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stormwatch-fleet}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fleet
          image: stormwatch:latest
          imagePullPolicy: IfNotPresent
          args:
            - fleet
            - http://flags:8080/flags/stream
            - --clients=10000
            - --profile=recommended
            - --control=0.0.0.0:9091
            - --id-prefix=$(POD_NAME)-
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: STORMWATCH_TOKEN
              valueFrom:
                secretKeyRef: {name: stormwatch, key: token}
          ports:
            - {name: control, containerPort: 9091}
          readinessProbe:
            tcpSocket: {port: control}
          # No CPU limit: throttling would spread the reconnects, and read as jitter.
          resources:
            requests: {cpu: "1", memory: 768Mi}
            limits: {memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
