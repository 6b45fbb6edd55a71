# The broken application of docs/tutorial.md.
namespace: shop
resources:
  - namespace.yaml
  - secret.yaml
  - deployment.yaml
