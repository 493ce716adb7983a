# Is it the server, or my client? Two clients send the same ten gets a second.
# One keeps client-go's default limit of 5 a second after a burst of 10, so its
# requests queue before they are sent: the last waits about 6 s. The summary
# shows that time under "throttle", while "server" is the same for both.
#
# The warning that a rate exceeds count x qps is the point of this profile.
# Run it with --qps 20 to see the wait vanish.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: client-throttling
  description: A client held back by its own QPS limit, beside one that is not
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 20
    size: 1Ki
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  objects:
    - {name: config, resource: configmaps, count: $(params.objects), size: $(params.size)}
  duration: 8s
  drain: 30s                    # time for the queue to empty; the run ends as soon as it has
  clients:
    - name: throttled
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      qps: 5
      burst: 10
      rate: 10
      arrivals: uniform
      requests:
        - {verb: get, objects: config}
    - name: unthrottled
      as: *identity
      qps: -1                   # no limit
      rate: 10
      arrivals: uniform
      requests:
        - {verb: get, objects: config}
  thresholds:                   # the exit code is 3 if one is broken
    - {clients: unthrottled, p99: 1s}
    - {failed: 1%}
