# Every write goes through admission and waits for etcd's disk, so this is the
# profile that shows slow storage and slow webhooks. Each one really changes its
# object: the server would skip a write that did not.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: write-heavy
  description: All five kinds of write, ramping up to a steady rate
spec:
  params:                     # change one with --set NAME=VALUE
    namespaces: 4
    objects: 200
    size: 2Ki
    leases: 50
    clients: 10               # in each group
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  namespaces: $(params.namespaces)
  objects:
    - {name: config, resource: configmaps, count: $(params.objects), size: $(params.size)}
    - {name: leases, resource: leases, count: $(params.leases)}
    - {name: events, resource: events, count: 0}    # only created and deleted, so none is needed at the start
  stages:                       # a stage's scale multiplies every group's rate
    - {name: ramp, duration: 3s, scale: 0.2, rampTo: 1}
    - {name: steady, duration: 8s}
  clients:
    - name: controllers
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)
      qps: -1                   # no client-side limit, so all waiting is the server's
      rate: 60                  # requests a second from the whole group
      requests:
        - {verb: patch, objects: config, weight: 3}
        - {verb: update, objects: config, weight: 2}
        - {verb: apply, objects: config, weight: 2}   # server-side apply
        - {verb: create, objects: events, weight: 2}
        - {verb: delete, objects: events, weight: 2}
    - name: heartbeats          # small, regular writes, like nodes renewing their leases
      as: *identity
      count: $(params.clients)
      rate: 25
      arrivals: uniform
      contentType: protobuf     # as Kubernetes' own components use
      requests:
        - {verb: update, objects: leases}
  thresholds:                   # the exit code is 3 if one is broken
    - upstream-slo              # a p99 of 1 s for a write
    - {failed: 1%}
