# Does one client's storm hurt another? A victim sends small gets and patches,
# first alone and then beside a neighbor that lists all the time. Compare the
# victim's latency between the stages; raise the storm with --scale.
#
# As written, both groups are you, so Priority and Fairness sees one flow and
# cannot protect the victim: no group that every cluster has may read ConfigMaps,
# other than system:masters, which bypasses it. To test your own FlowSchemas, copy
# this file (profiles show noisy-neighbor), uncomment `as`, and grant the rights:
#
#   kubectl create clusterrole cpload-tenants --verb=get,list,patch --resource=configmaps
#   kubectl create clusterrolebinding cpload-tenants --clusterrole=cpload-tenants --group=cpload-tenants
#
# Delete both afterwards. The core needs neither.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: noisy-neighbor
  description: A victim's small requests, alone and then beside a storm of lists
spec:
  objects:
    - {name: own, resource: configmaps, count: 20, size: 1Ki}
    - {name: bulk, resource: configmaps, count: 200, size: 1Ki}
  stages:
    - {name: alone, duration: 4s}
    - {name: storm, duration: 8s}
  clients:
    - name: victim
      # as: {user: victim, groups: [cpload-tenants]}
      qps: -1                   # no client-side limit, so all waiting is the server's
      rate: 20
      requests:
        - {verb: get, objects: own, weight: 3}
        - {verb: patch, objects: own}
    - name: neighbor
      # as: {user: neighbor, groups: [cpload-tenants]}
      stages: [storm]
      count: 4
      qps: -1
      rate: 40
      requests:
        - {verb: list, objects: bulk}
  thresholds:                   # the exit code is 3 if one is broken
    - {clients: victim, p99: 1s}
    - {clients: victim, failed: 1%}
