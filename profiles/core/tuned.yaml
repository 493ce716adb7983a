apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: tuned
  description: Twice the seats, and 50 connections to an embedded etcd
spec:
  flowControl:
    maxRequestsInflight: 800
    maxMutatingRequestsInflight: 400
  # Kubernetes has no cap on webhook calls, and no pool of connections to etcd.
  webhooks:
    concurrency: 1000
  storage:
    backend: etcd
    connections: 50
