# kubectl apply -k examples/kubernetes
resources: [edge.yaml]
# The map's name follows its content, so a change rolls the pods.
configMapGenerator:
  - name: edge
    files: [edge.conf]
# Name the image that you built from the Dockerfile.
images:
  - name: edge
    newName: registry.example/edge
    newTag: 0.1.0
