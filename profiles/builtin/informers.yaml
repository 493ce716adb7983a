# What informers cost. Each group has 2 clients with 5 consumers of the same
# objects; the groups differ in how they get them. Compare their lists, watch
# bytes, time to sync and cache size. Halfway, all start again with empty caches,
# as after a rollout. A server with watch-list off refuses the streaming group's
# first watches; it then lists, and the run warns of that.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: informers
  description: Shared informers against one each, list against watch-list, and a restart
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 100
    size: 1Ki
    clients: 2                # in each group of informers
    consumers: 5
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  objects:
    - {name: config, resource: configmaps, count: $(params.objects), size: $(params.size)}
  duration: 10s
  clients:
    - name: writer
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      qps: -1                   # no client-side limit
      rate: 10
      arrivals: uniform
      requests:
        - {verb: patch, objects: config}
    - name: shared              # one list, watch and cache for each client
      as: *identity
      count: $(params.clients)
      contentType: protobuf
      informers: {objects: config, consumers: $(params.consumers), restartAt: [5s]}
    - name: one-each            # five of each
      as: *identity
      count: $(params.clients)
      contentType: protobuf
      informers: {objects: config, consumers: $(params.consumers), shared: false, restartAt: [5s]}
    - name: streaming           # no list: the objects come down the watch
      as: *identity
      count: $(params.clients)
      contentType: protobuf
      informers: {objects: config, consumers: $(params.consumers), sync: watch-list, restartAt: [5s]}
    - name: trimmed             # drops managedFields and the payload before caching
      as: *identity
      count: $(params.clients)
      contentType: protobuf
      informers: {objects: config, consumers: $(params.consumers), trim: true, restartAt: [5s]}
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
