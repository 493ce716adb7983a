# What does a fresh read cost? Two groups send the same mix. One asks for the
# latest state, which involves etcd; the other accepts what the API server has
# cached (resourceVersion=0). Compare their rows in the summary.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: read-heavy
  description: Consistent against cached reads, with a trickle of writes
spec:
  namespaces: 10
  objects:
    - {name: config, resource: configmaps, count: 300, size: 1Ki}
  stages:
    - {name: warmup, duration: 1s, measure: false}
    - {name: main, duration: 10s}
  clients:
    - name: consistent
      count: 10
      qps: -1                   # no client-side limit, so all waiting is the server's
      rate: 120                 # requests a second from the whole group; --scale 5 gives 600
      requests:
        - {verb: get, objects: config, weight: 19}
        - {verb: list, objects: config, weight: 1}  # one namespace: 30 objects
    - name: cached
      count: 10
      qps: -1
      rate: 120
      requests:
        - {verb: get, objects: config, weight: 19, read: cached}
        - {verb: list, objects: config, weight: 1, read: cached}
    - name: writer              # keeps the data moving, as it does in a live cluster
      qps: -1
      rate: 10
      requests:
        - {verb: patch, objects: config}
  thresholds:                   # the exit code is 3 if one is broken
    - upstream-slo              # a p99 of 1 s for one object, 30 s for a list
    - {failed: 1%}
