# Three replicas of a controller contend for a Lease, with client-go's usual
# timings. After 5 s the leader dies without releasing it. Look at the failover
# and its parts: nearly all of it is waiting for the Lease to run out, and then
# for a standby to notice. It takes 13 to 24 s, so a shorter run may not see its end.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: leader-failover
  description: A leader dies, and the time until the next is ready is split into its parts
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 200
    size: 1Ki
    clients: 3
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  objects:
    - {name: config, resource: configmaps, count: $(params.objects), size: $(params.size)}
  duration: 30s
  clients:
    - name: replicas
      as: {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)
      election:
        leaseDuration: 15s
        renewDeadline: 10s
        retryPeriod: 2s
        stopLeaderAt: [5s]
        objects: config         # a new leader is ready once it has cached these
        # hang: 20s             # the standbys get no answer for this long after the stop
