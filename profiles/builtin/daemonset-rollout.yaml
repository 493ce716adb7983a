# An agent on every node, each of which lists and then watches all the pods. The
# agents start at a steady rate, while the pods keep changing and a bystander
# reads one at a time. Look at the bystander's latency and the server's memory
# over time, and at the agents' sync.
#
# Give it --duration of at least agents / startRate seconds. The pods are gated,
# so nothing runs them.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: daemonset-rollout
  description: Agents that each cache every pod, starting node by node beside a bystander
spec:
  params:                     # change one with --set NAME=VALUE
    agents: 50
    startRate: 20             # agents a second
    pods: 100                 # of about 10 kB
    changes: 2                # to the pods, a second; every agent gets each
    sync: list                # or watch-list
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  objects:
    - {name: pods, resource: pods, count: $(params.pods), shape: realistic}
  duration: 15s
  clients:
    - name: agents
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: $(params.agents)
      contentType: protobuf
      informers: {objects: pods, startRate: $(params.startRate), sync: $(params.sync)}
    - name: writer
      as: *identity
      qps: -1                   # no client-side limit
      rate: $(params.changes)
      arrivals: uniform
      requests:
        - {verb: patch, objects: pods}
    - name: bystander
      as: *identity
      qps: -1
      rate: 20
      requests:
        - {verb: get, objects: pods}
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
    - {clients: bystander, max: 5s}
    - {clients: agents, timing: sync, max: 30s}
