apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: unsharded
  description: One watch history for each resource, as kube-apiserver has
spec:
  # A busy namespace can then push a quiet one's events out of the history.
  watchCache:
    sharded: false
