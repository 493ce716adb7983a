apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: priority-queue
  description: Writes before reads before webhook callbacks, with modelled service times
spec:
  # An experiment: Kubernetes has no such queue. Strict priority starves reads.
  flowControl:
    mode: priority-queue
    queueCapacity: 1000
    workers: 64
  # Slept by a worker, so 64 of them serve 640 writes or 1,280 reads a second.
  serviceTime: {mutating: 100ms, read: 50ms, webhook: 200ms}
