# kubectl apply -k . --namespace NAMESPACE
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [engine.yaml, rbac.yaml, gateway.yaml]
configMapGenerator:
  - name: {{name}}-script
    files: [serve.sh]
    options: {disableNameSuffixHash: true}
images:
  # Build Tokenyard's Containerfile, push it, and name it here.
  - {name: tokenyard, newName: tokenyard, newTag: latest}
  - {name: engine, newName: {{image}}, newTag: {{tag}}}
