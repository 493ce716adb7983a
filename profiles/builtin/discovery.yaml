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
  duration: 10s
  clients:
    - name: aggregated
      count: 2
      qps: -1                   # no client-side limit
      discovery: {mode: aggregated, interval: 1s}
    - name: legacy
      count: 2
      qps: -1
      discovery: {mode: legacy, interval: 1s}
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
