# Four faults for a scratch cluster. They need no node and no image. To remove them, and all that was done about them:
#   kubectl delete namespace fleetmend-demo
apiVersion: v1
kind: Namespace
metadata:
  name: fleetmend-demo
---
# 1. A pull Secret of a type that the kubelet ignores. Waits for approval, because applying this file again would fail.
apiVersion: v1
kind: Secret
metadata:
  name: registry-login
  namespace: fleetmend-demo
type: Opaque
stringData:
  .dockerconfigjson: '{"auths":{"registry.example":{"auth":"ZGVtbzpkZW1v"}}}'
---
# 2. An account that asks for a token Secret, and has none. Repaired unasked.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: builder
  namespace: fleetmend-demo
  annotations:
    fleetmend.io/token: "true"
imagePullSecrets:
  - name: registry-login
---
# 3. A denial, in the Event that a controller would record. Waits for approval. Events last an hour.
apiVersion: v1
kind: Event
metadata:
  name: builder.denied
  namespace: fleetmend-demo
type: Warning
reason: SyncFailed
involvedObject: { kind: ServiceAccount, namespace: fleetmend-demo, name: builder }
message: >-
  configmaps is forbidden: User "system:serviceaccount:fleetmend-demo:builder" cannot list resource "configmaps"
  in API group "" in the namespace "fleetmend-demo"
---
# 4. A workload whose account does not exist. Waits out the grace period, and then for approval.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: fleetmend-demo
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      serviceAccountName: web
      # No node has this label, so the pod is made but never runs.
      nodeSelector: { fleetmend.io/demo: nowhere }
      containers:
        - { name: web, image: never-pulled }
