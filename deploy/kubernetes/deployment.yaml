# The engines, each on one node. Applying it again puts the count of replicas back to this one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{name}}
spec:
  replicas: {{replicas}}
  progressDeadlineSeconds: 3600
  selector:
    matchLabels: {app.kubernetes.io/name: {{name}}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{name}}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # A Service named vllm would set VLLM_PORT.
      terminationGracePeriodSeconds: 180
      containers:
        - name: engine
          image: engine
          command: [bash, /launch/serve.sh]
          args: {{engine_args}}
          env:
            - {name: BIND, value: "0.0.0.0"}
            - {name: PORT, value: "8000"}
          envFrom:
            - secretRef: {name: {{name}}, optional: true}  # For HF_TOKEN.
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits: {{gpus}}
          # For a pod that goes with no drain, as in a rollout: gateways stop sending meanwhile.
          lifecycle:
            preStop:
              exec: {command: [sleep, "30"]}
          volumeMounts:
            - {name: script, mountPath: /launch}
            - {name: shm, mountPath: /dev/shm}
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
      volumes:
        - {name: script, configMap: {name: {{name}}-script}}
        - {name: shm, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{service}}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: {{name}}}
  ports:
    - {name: http, port: 8000}
