apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: tuned
  description: Twice the seats, and 50 connections to etcd
spec:
  flowControl:
    maxRequestsInflight: 800
    maxMutatingRequestsInflight: 400
  # Kubernetes has neither of the next two settings.
  webhooks:
    concurrency: 1000
  storage:
    connections: 50
