# Does one client's storm hurt another? A victim sends small gets and patches,
# first alone and then beside a neighbor that lists all the time. Compare the
# victim's latency between the stages; raise the storm with --scale.
#
# As written, both groups are you, so Priority and Fairness sees one flow and
# cannot protect the victim: no group that every cluster has may read ConfigMaps,
# other than system:masters, which bypasses it. To test your own FlowSchemas, grant
# the rights, and give each group a user:
#
#   kubectl create clusterrole cpload-tenants --verb=get,list,patch --resource=configmaps
#   kubectl create clusterrolebinding cpload-tenants --clusterrole=cpload-tenants --group=cpload-tenants
#   kubectl cpload run noisy-neighbor --set victim=victim --set neighbor=neighbor
#
# Delete the role and the binding afterwards. The core needs neither.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: noisy-neighbor
  description: A victim's small requests, alone and then beside a storm of lists
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 200
    size: 1Ki
    clients: 4                # the neighbor's
    victim: ""                # the users to impersonate
    neighbor: ""
    group: cpload-tenants
  objects:
    - {name: own, resource: configmaps, count: 20, size: 1Ki}
    - {name: bulk, resource: configmaps, count: $(params.objects), size: $(params.size)}
  stages:
    - {name: alone, duration: 4s}
    - {name: storm, duration: 8s}
  clients:
    - name: victim
      as: {user: $(params.victim), groups: [$(params.group)]}
      qps: -1                   # no client-side limit, so all waiting is the server's
      rate: 20
      requests:
        - {verb: get, objects: own, weight: 3}
        - {verb: patch, objects: own}
    - name: neighbor
      as: {user: $(params.neighbor), groups: [$(params.group)]}
      stages: [storm]
      count: $(params.clients)
      qps: -1
      rate: 40
      requests:
        - {verb: list, objects: bulk}
  thresholds:                   # the exit code is 3 if one is broken
    - {clients: victim, p99: 1s}
    - {clients: victim, failed: 1%}
