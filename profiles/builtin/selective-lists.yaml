# What does a list cost when its selector matches nothing? A server that reads
# etcd for it must fetch and decode every object. One that serves consistent reads
# from its cache, as Kubernetes does by default from 1.31, need not. Compare the
# latency and the server's CPU of two servers, or of one before and after a change.
#
# The full size is --set size=900Ki, which stores 90 MiB.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: selective-lists
  description: Consistent lists whose selector matches none of many large objects
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 100
    size: 10Ki
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  objects:
    - {name: bulk, resource: configmaps, count: $(params.objects), size: $(params.size)}
  duration: 10s
  clients:
    - name: lister
      as: {user: $(params.user), groups: [$(params.group)]}
      qps: -1                   # no client-side limit
      rate: 2
      arrivals: uniform
      requests:
        - {verb: list, objects: bulk, labelSelector: cpload/bucket=none}
  thresholds:                   # the exit code is 3 if one is broken
    - upstream-slo              # a p99 of 30 s for a list
    - {failed: 1%}
