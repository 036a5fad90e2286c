apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{name}}-gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{name}}-gateway
rules:
  # To find the back ends, and to recommend.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [{{group}}]
    resources: [{{resource}}/scale]
    resourceNames: [{{name}}]
    verbs: [get]
  # Only for --scale-mode act. A Role cannot narrow pods by label, so this covers the namespace's.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [{{group}}]
    resources: [{{resource}}/scale]
    resourceNames: [{{name}}]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{name}}-scaler]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{name}}-gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{name}}-gateway}
subjects:
  - {kind: ServiceAccount, name: {{name}}-gateway}
---
# Made here, since a right to create cannot be limited to one name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{name}}-scaler
