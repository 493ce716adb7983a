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
  objects:
    - {name: config, resource: configmaps, count: 100, size: 1Ki}
  duration: 10s
  clients:
    - name: writer
      qps: -1                   # no client-side limit
      rate: 10
      arrivals: uniform
      requests:
        - {verb: patch, objects: config}
    - name: shared              # one list, watch and cache for each client
      count: 2
      contentType: protobuf
      informers: {objects: config, consumers: 5, restartAt: [5s]}
    - name: one-each            # five of each
      count: 2
      contentType: protobuf
      informers: {objects: config, consumers: 5, shared: false, restartAt: [5s]}
    - name: streaming           # no list: the objects come down the watch
      count: 2
      contentType: protobuf
      informers: {objects: config, consumers: 5, sync: watch-list, restartAt: [5s]}
    - name: trimmed             # drops managedFields and the payload before caching
      count: 2
      contentType: protobuf
      informers: {objects: config, consumers: 5, trim: true, restartAt: [5s]}
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
