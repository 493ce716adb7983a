apiVersion: cpload/v1
kind: CoreConfig
spec:
  flowControl:
    mode: apf
    maxRequestsInflight: 400
    maxMutatingRequestsInflight: 200
    queueCapacity: 1000
    workers: 64
  serviceTime: {read: 0s, mutating: 0s, webhook: 0s}
  watchCache: {sharded: true, shardEvents: 1000, ttl: 1h, bookmarkInterval: 1m}
  webhooks: {concurrency: 1000}
  storage:
    backend: memory
    endpoints: []
    dataDir: ""
    members: 1
    connections: 10
    timeout: 5s
    attempts: 3
    backoff: 100ms
    quota: 2Gi
  manifests: []
  faults: []
