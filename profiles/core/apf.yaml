apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: apf
  description: Priority and Fairness as kube-apiserver ships it; the default
spec:
  flowControl:
    mode: apf
    # The levels share the sum of these two.
    maxRequestsInflight: 400
    maxMutatingRequestsInflight: 200
  # Add your own FlowSchemas and priority levels:
  # manifests: [flows.yaml]
