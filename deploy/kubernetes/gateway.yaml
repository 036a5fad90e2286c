# A StatefulSet, so that each gateway's forecast outlasts its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{name}}-gateway
spec:
  replicas: 2
  serviceName: {{name}}-admin
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: {{name}}-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{name}}-gateway}
    spec:
      serviceAccountName: {{name}}-gateway
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: tokenyard
          args:
            - --scale-mode=recommend  # Make it act, once its log has earned your trust.
            - --autoscaler=hybrid
            - --min-replicas=1
            - --max-replicas={{max_replicas}}
            - --startup-time=300  # From a pod's creation until it is ready.
            - --replica-capacity={{capacity}}
            - --replica-options={{replica_options}}
            - --kube-service={{service}}
            - --kube-workload={{resource}}/{{name}}
            - --routers=2
            - --admin-port=9000
            - --state-dir=/var/lib/tokenyard
            - --drain-delay=5{{routing}}
          envFrom:
            - secretRef: {name: {{name}}-gateway, optional: true}  # For TOKENYARD_ADMIN_TOKEN.
          ports:
            - {name: http, containerPort: 8000}
            - {name: admin, containerPort: 9000}
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /live, port: http}
          resources:
            requests: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tokenyard}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
# For clients. Whoever reaches it is served, until the gateway is given --api-key-file.
apiVersion: v1
kind: Service
metadata:
  name: {{name}}-gateway
spec:
  selector: {app.kubernetes.io/name: {{name}}-gateway}
  ports:
    - {name: http, port: 8000}
---
# For /metrics, /scale and /admin, which matter most when no engine is up.
apiVersion: v1
kind: Service
metadata:
  name: {{name}}-admin
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: {{name}}-gateway}
  ports:
    - {name: admin, port: 9000}
