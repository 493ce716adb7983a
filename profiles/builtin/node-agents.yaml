# What kubelets ask of the API: each of 50 agents renews a Lease, patches the
# status of its pods and watches them by spec.nodeName. They do so five times as
# often as a kubelet renews. Look at leaseRenewal, and at lateRenewals: each is a
# node that would have gone NotReady.
#
# The pods name nodes that do not exist, so nothing runs them. Node objects are
# made only on the core; on a cluster they would attract real pods.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: node-agents
  description: Fifty kubelet-like agents with leases, pod status patches and watches
spec:
  params:                     # change one with --set NAME=VALUE
    nodes: 50
    pods: 4
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  duration: 10s
  clients:
    - name: agents
      as: {user: $(params.user), groups: [$(params.group)]}
      count: $(params.nodes)
      qps: 50                   # a kubelet's own limits
      burst: 100
      contentType: protobuf
      nodeAgent:
        pods: $(params.pods)    # for each agent
        leaseInterval: 2s
        statusInterval: 2s
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
