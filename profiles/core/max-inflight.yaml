apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: max-inflight
  description: Fixed seats for reads and for writes, and 429 when none is free
spec:
  # What kube-apiserver does with --enable-priority-and-fairness=false.
  flowControl:
    mode: max-inflight
    maxRequestsInflight: 400
    maxMutatingRequestsInflight: 200
