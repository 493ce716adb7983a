# How long does a pod take to start? Each is timed from sending its create until
# a watch shows it scheduled, and then Ready. Kubernetes' objective is a p99 of
# 5 s, leaving out the time to pull an image, so run it twice on new nodes.
#
# These pods really run, so a cluster needs --allow-unsafe. The core starts
# stand-in nodes for them, and marks the result as modelled.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: pod-startup
  description: The time from creating a pod until it is scheduled and Ready
spec:
  params:                     # change one with --set NAME=VALUE
    namespaces: 1
    rate: 5                   # pods a second
    running: 50               # past this many, the oldest that has been timed is deleted
    image: registry.k8s.io/pause:3.10
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  namespaces: $(params.namespaces)
  objects:
    - name: pods
      count: 0
      pool: $(params.running)
      template:
        apiVersion: v1
        kind: Pod
        spec:
          automountServiceAccountToken: false
          terminationGracePeriodSeconds: 0
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: pause
              image: $(params.image)
              resources:
                requests: {cpu: 1m, memory: 8Mi}
                limits: {cpu: 100m, memory: 32Mi}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      await:                    # as in kubectl wait --for
        - {name: scheduled, for: condition=PodScheduled, timeout: 1m}
        - {name: ready, for: condition=Ready, timeout: 1m}
  duration: 10s
  clients:
    - name: users
      as: {user: $(params.user), groups: [$(params.group)]}
      qps: -1                   # no client-side limit
      rate: $(params.rate)
      arrivals: uniform
      requests:
        - {verb: create, objects: pods}
  thresholds:                   # the exit code is 3 if one is broken
    - {objects: pods, timing: ready, p99: 5s}
    - {failed: 1%}
