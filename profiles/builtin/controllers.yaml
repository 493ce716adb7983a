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
  params:                     # change one with --set NAME=VALUE
    objects: 50
    size: 512
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  objects:
    - {name: queued, resource: configmaps, count: $(params.objects), size: $(params.size)}
    - {name: looped, resource: configmaps, count: $(params.objects), size: $(params.size)}
  duration: 10s
  clients:
    - name: users
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      qps: -1                   # no client-side limit
      rate: 10
      arrivals: uniform
      requests:
        - {verb: patch, objects: queued}
        - {verb: patch, objects: looped}
    - name: work-queue
      as: *identity
      qps: 20                   # kube-controller-manager's defaults
      burst: 30
      controller: {objects: queued, failing: 1}
    - name: tight-loop
      as: *identity
      qps: 20
      burst: 30
      controller: {objects: looped, failing: 1, retry: tight}
  thresholds:                   # the exit code is 3 if one is broken
    - {clients: users, failed: 1%}
