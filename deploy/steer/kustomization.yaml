# A second scheduler, `podpack`, that holds pods to their planned nodes. See docs/steering.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources: [rbac.yaml, deployment.yaml]
configMapGenerator:
  - name: podpack-scheduler-config
    files: [config.yaml=scheduler-config.yaml]
images:
  # Set this to the image that you built from the Dockerfile and pushed.
  - {name: podpack, newName: podpack, newTag: 0.1.0}
  # Set this to your cluster's version.
  - {name: registry.k8s.io/kube-scheduler, newTag: v1.34.1}
