# Large lists are the usual way to hurt a control plane. Four groups list the
# same objects in different ways while a bystander sends small gets, and then
# every rate triples. Compare the groups, and the bystander between the stages.
#
# For a real storm, run with --set objects=10000 or with --scale.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: list-storm
  description: Whole, paged, cached and metadata-only lists, beside a bystander's gets
spec:
  params:                     # change one with --set NAME=VALUE
    namespaces: 5
    objects: 500
    size: 1Ki
    clients: 2                # in each group
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  namespaces: $(params.namespaces)
  objects:
    - {name: config, resource: configmaps, count: $(params.objects), size: $(params.size)}
  stages:
    - {name: calm, duration: 4s}
    - {name: storm, duration: 8s, scale: 3}
  clients:
    - &lister                   # a YAML anchor: the next groups copy these settings
      name: whole               # everything in one response
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)
      qps: -1                   # no client-side limit, so all waiting is the server's
      rate: 1
      arrivals: uniform
      requests:
        - {verb: list, objects: config, scope: cluster}
    - <<: *lister
      name: paged               # five requests for each list, timed as one
      requests:
        - {verb: list, objects: config, scope: cluster, limit: 100}
    - <<: *lister
      name: cached              # resourceVersion=0, as an informer's first list
      requests:
        - {verb: list, objects: config, scope: cluster, read: cached}
    - <<: *lister
      name: metadata-only       # names and labels, without the payload
      requests:
        - {verb: list, objects: config, scope: cluster, metadataOnly: true}
    - name: bystander
      as: *identity
      count: $(params.clients)
      qps: -1
      rate: 15
      requests:
        - {verb: get, objects: config}
  thresholds:                   # the exit code is 3 if one is broken
    - upstream-slo              # a p99 of 1 s for a get, 30 s for a list
    - {failed: 1%}
