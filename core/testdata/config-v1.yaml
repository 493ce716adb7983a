# Every field of cpload/v1, none at its default. Users have files like this:
# add to it, but never change what is here.
apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: sample
  description: Every field
spec:
  flowControl:
    mode: none
    maxRequestsInflight: 2000
    maxMutatingRequestsInflight: 0
  serviceTime: {read: 50ms, mutating: 1.5s}
  watchCache:
    sharded: false
    shardEvents: 64
    ttl: 1h30m
    bookmarkInterval: 5s
