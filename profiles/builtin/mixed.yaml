# A small cluster's day in ten seconds: controllers read and write, a dashboard
# lists, and agents watch. Light enough to be the first thing you run.
#
# To make it yours:
#   kubectl cpload profiles show mixed > mine.yaml
#   kubectl cpload run mine.yaml
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: mixed
  description: Reads, writes, lists and watches together, at a gentle rate
spec:
  params:                     # change one with --set NAME=VALUE
    namespaces: 4
    objects: 200
    size: 1Ki
    pods: 40
    clients: 10
    watchers: 5
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  namespaces: $(params.namespaces)  # made for the run, and removed after it
  objects:                      # created before timing starts
    - {name: config, resource: configmaps, count: $(params.objects), size: $(params.size)}
    - {name: pods, resource: pods, count: $(params.pods)}  # never scheduled, so nothing runs
  stages:
    - {name: warmup, duration: 1s, measure: false}  # left out of the totals
    - {name: main, duration: 9s}
  clients:
    - name: controllers
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)  # each has its own connection and token bucket
      qps: 20                   # each client's own limit, as in client-go
      burst: 30
      rate: 100                 # requests a second from the whole group, however slow the server is
      requests:                 # mixed in proportion to their weights
        - {verb: get, objects: config, weight: 9}
        - {verb: get, objects: pods, weight: 3}
        - {verb: patch, objects: config, weight: 3}
        - {verb: update, objects: config, weight: 2}
        - {verb: apply, objects: config, weight: 1}
        - {verb: create, objects: config, weight: 1}  # creates and deletes have a pool of their own,
        - {verb: delete, objects: config, weight: 1}  # so a get never meets a deleted object
    - name: dashboard
      as: *identity
      count: 2
      rate: 6
      arrivals: uniform         # evenly spaced; the default is random, as independent clients are
      requests:
        - {verb: list, objects: config, read: cached}
        - {verb: list, objects: pods, scope: cluster}
    - name: agents
      as: *identity
      count: $(params.watchers)
      watches:                  # held open for the whole run
        - {objects: config, scope: cluster}
  thresholds:                   # the exit code is 3 if one is broken
    - upstream-slo              # Kubernetes' objective: a p99 of 1 s for one object, 30 s for a list
    - {failed: 1%}
    - {missedEvents: 0}
