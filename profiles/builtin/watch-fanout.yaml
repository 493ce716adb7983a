# One write becomes an event for every watcher that it concerns. Here 20 writes
# a second become about 2,300 events. Look at the lag (from sending a write to a
# watcher's seeing it) and at missed events.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: watch-fanout
  description: A few writes fanned out to 200 watches, with lag and missed events
spec:
  params:                     # change one with --set NAME=VALUE
    namespaces: 4
    objects: 100
    size: 512
    watchers: 20              # the cluster-wide clients
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  namespaces: $(params.namespaces)
  objects:
    - {name: config, resource: configmaps, count: $(params.objects), size: $(params.size)}
  duration: 10s
  clients:
    - name: writer
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: 2
      qps: -1                   # no client-side limit
      rate: 20
      arrivals: uniform
      requests:
        - {verb: patch, objects: config}
    - name: cluster-wide        # 20 clients x 5 watches, each seeing every write
      as: *identity
      count: $(params.watchers)
      watches:
        - {objects: config, scope: cluster, count: 5}
    - name: per-namespace       # a client's watches take the namespaces in turn; each sees a quarter
      as: *identity
      count: 10
      watches:
        - {objects: config, scope: namespace, count: 4}
    - name: selective           # objects are labelled cpload/bucket=0 to 9, so each sees a tenth
      as: *identity
      count: 10
      watches:
        - {objects: config, scope: cluster, count: 6, labelSelector: cpload/bucket=0}
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
    - {watchLagP99: 2s, missedEvents: 0}
