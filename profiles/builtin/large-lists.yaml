# How much memory do large lists take? Up to 1.32 an API server builds each
# response whole, so eight lists at once hold eight copies. Later ones encode an
# item at a time. Look at the server's peak memory.
#
# The full size is --set objects=1000 --set size=100Ki --scrape-interval 250ms.
# It makes lists of 100 MB, and can take gigabytes of an older server's memory.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: large-lists
  description: Several large lists at once, and the server's peak memory
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 200
    size: 4Ki
    clients: 8                # each has one list in flight
    lists: 80                 # the run ends early once it has sent these
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  objects:
    - {name: bulk, resource: configmaps, count: $(params.objects), size: $(params.size)}
  duration: 15s
  drain: 1m
  clients:
    - name: listers
      as: {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)
      concurrency: $(params.clients)
      total: $(params.lists)
      qps: -1                   # no client-side limit
      gzip: false               # compression would hide the copies behind its own cost
      requests:
        - {verb: list, objects: bulk, read: cached}
  thresholds:                   # the exit code is 3 if one is broken
    - upstream-slo              # a p99 of 30 s for a list
    - {failed: 1%}
