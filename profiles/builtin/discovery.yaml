# A client with no cache learns the whole API before it does anything else.
# Aggregated discovery takes two requests; legacy discovery takes one more for
# every group and version. Compare the two groups' requests, bytes and rounds.
# This profile makes no objects.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: discovery
  description: Aggregated against legacy discovery, side by side
spec:
  params:                     # change one with --set NAME=VALUE
    clients: 2                # in each group
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  duration: 10s
  clients:
    - name: aggregated
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)
      qps: -1                   # no client-side limit
      discovery: {mode: aggregated, interval: 1s}
    - name: legacy
      as: *identity
      count: $(params.clients)
      qps: -1
      discovery: {mode: legacy, interval: 1s}
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
