# The engines, each on several nodes. The cluster needs the LeaderWorkerSet controller. Applying it
# again puts the count of replicas back to this one.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: {{name}}
spec:
  replicas: {{replicas}}
  leaderWorkerTemplate:
    size: {{nodes}}
    restartPolicy: RecreateGroupOnPodRestart
    leaderTemplate:
      metadata:
        labels: {app.kubernetes.io/name: {{name}}}
      spec:
        automountServiceAccountToken: false
        enableServiceLinks: false  # A Service named vllm would set VLLM_PORT.
        terminationGracePeriodSeconds: 180
        containers:
          - name: engine
            image: engine
            command:
              - bash
              - -c
              - NODE_RANK=$LWS_WORKER_INDEX HEAD_ADDR=$LWS_LEADER_ADDRESS exec bash /launch/serve.sh "$@"
              - serve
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
    workerTemplate:
      metadata:
        labels: {app.kubernetes.io/name: {{name}}}
      spec:
        automountServiceAccountToken: false
        enableServiceLinks: false  # A Service named vllm would set VLLM_PORT.
        terminationGracePeriodSeconds: 180
        containers:
          - name: engine
            image: engine
            command:
              - bash
              - -c
              - NODE_RANK=$LWS_WORKER_INDEX HEAD_ADDR=$LWS_LEADER_ADDRESS exec bash /launch/serve.sh "$@"
              - serve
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
        volumes:
          - {name: script, configMap: {name: {{name}}-script}}
          - {name: shm, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{service}}  # The controller makes one of its own under the workload's name.
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: {{name}}
    leaderworkerset.sigs.k8s.io/worker-index: "0"
  ports:
    - {name: http, port: 8000}
