# Three nodes in the current namespace. They wait for a Secret: see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
  - network-policy.yaml

images:
  - name: fanbus
    newTag: 0.1.0

# Its name ends in a hash, so that a change of settings restarts the nodes one by one.
configMapGenerator:
  - name: fanbus
    files: [fanbus.yaml]
