# Two controllers, each with one object that can never be reconciled: its update
# always meets a conflict. The work queue backs off, and soon all but stops
# trying. The tight loop spends its whole token bucket on that object, and real
# changes wait behind it. Compare their retries, and their time to reconcile.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: controllers
  description: A work queue against a tight retry loop, with an object that always fails
spec:
  objects:
    - {name: queued, resource: configmaps, count: 50, size: 512}
    - {name: looped, resource: configmaps, count: 50, size: 512}
  duration: 10s
  clients:
    - name: users
      qps: -1                   # no client-side limit
      rate: 10
      arrivals: uniform
      requests:
        - {verb: patch, objects: queued}
        - {verb: patch, objects: looped}
    - name: work-queue
      qps: 20                   # kube-controller-manager's defaults
      burst: 30
      controller: {objects: queued, failing: 1}
    - name: tight-loop
      qps: 20
      burst: 30
      controller: {objects: looped, failing: 1, retry: tight}
  thresholds:                   # the exit code is 3 if one is broken
    - {clients: users, failed: 1%}
