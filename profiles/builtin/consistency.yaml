# Is the control plane still correct under load? Many clients work on a few
# objects, so that every check of --verify has something to bite on. Name each
# API server with --endpoint to check them against each other.
#
# The updates contend on purpose, so their conflicts are no fault.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: consistency
  description: Contended updates, paged lists and resuming watches, checked for stale reads and lost events
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 8
    size: 256
    clients: 4                # in each group
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  verify: true
  objects:
    - {name: hot, resource: configmaps, count: $(params.objects), size: $(params.size), pool: 20}
    - {name: busy, resource: configmaps, count: 20, size: $(params.size)}
  duration: 10s
  clients:
    - name: rivals
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)
      qps: -1                   # no client-side limit
      rate: 40
      requests:                 # each carries the last version known, so only one of a pair can win
        - {verb: update, objects: hot, conditional: true}
    - name: writers
      as: *identity
      count: $(params.clients)
      qps: -1
      rate: 40
      requests:
        - {verb: patch, objects: hot, weight: 2}
        - {verb: create, objects: hot}
        - {verb: delete, objects: hot}
    - name: readers
      as: *identity
      count: $(params.clients)
      qps: -1
      rate: 100
      requests:
        - {verb: get, objects: hot, weight: 14}
        - {verb: get, objects: hot, weight: 4, read: cached}  # may be stale: it is timed, never failed
        - {verb: list, objects: hot}
        - {verb: list, objects: hot, limit: 5}
    - name: overlappers         # some faults show only to a list that waits while writes are committed
      as: *identity
      count: $(params.clients)
      concurrency: 12           # so a slow server gets fewer,
      qps: 100                  # and a fast one no more than this from each client
      requests:
        - {verb: patch, objects: busy}
        - {verb: list, objects: busy}
    - name: watchers
      as: *identity
      count: $(params.clients)
      watches:                  # each ends after 2 s, and resumes where it was
        - {objects: hot, timeout: 2s}
  thresholds:                   # the exit code is 3 if one is broken, or on any violation
    - {clients: writers, failed: 1%}
    - {clients: readers, failed: 1%}
