# Lets KEDA act on the gateway's recommendation, in place of --scale-mode act. Nothing is drained
# then. Put the namespace in the URL, and add this file to kustomization.yaml.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{name}}
spec:
  scaleTargetRef: {apiVersion: {{group}}/v1, kind: {{kind}}, name: {{name}}}
  minReplicaCount: 1
  maxReplicaCount: {{max_replicas}}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 0}  # The gateway has waited already.
  triggers:
    - type: metrics-api
      metricType: AverageValue  # With a target of 1, the value is the count.
      metadata:
        # Always one gateway, since each has its own forecast.
        url: http://{{name}}-gateway-0.{{name}}-admin.NAMESPACE.svc:9000/scale
        valueLocation: desired_replicas
        targetValue: "1"
