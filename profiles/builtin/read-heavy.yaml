# What does a fresh read cost? Two groups send the same mix. One asks for the
# latest state, which involves etcd; the other accepts what the API server has
# cached (resourceVersion=0). Compare their rows in the summary.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: read-heavy
  description: Consistent against cached reads, with a trickle of writes
spec:
  params:                     # change one with --set NAME=VALUE
    namespaces: 10
    objects: 300
    size: 1Ki
    clients: 10               # in each group of readers
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  namespaces: $(params.namespaces)
  objects:
    - {name: config, resource: configmaps, count: $(params.objects), size: $(params.size)}
  stages:
    - {name: warmup, duration: 1s, measure: false}
    - {name: main, duration: 10s}
  clients:
    - name: consistent
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)
      qps: -1                   # no client-side limit, so all waiting is the server's
      rate: 120                 # requests a second from the whole group; --scale 5 gives 600
      requests:
        - {verb: get, objects: config, weight: 19}
        - {verb: list, objects: config, weight: 1}  # one namespace: 30 objects
    - name: cached
      as: *identity
      count: $(params.clients)
      qps: -1
      rate: 120
      requests:
        - {verb: get, objects: config, weight: 19, read: cached}
        - {verb: list, objects: config, weight: 1, read: cached}
    - name: writer              # keeps the data moving, as it does in a live cluster
      as: *identity
      qps: -1
      rate: 10
      requests:
        - {verb: patch, objects: config}
  thresholds:                   # the exit code is 3 if one is broken
    - upstream-slo              # a p99 of 1 s for one object, 30 s for a list
    - {failed: 1%}
