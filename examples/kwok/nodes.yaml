# One very large node for kwok to stand in for. Use it only on a cluster that runs nothing
# real: the scheduler will put anyone's pods on it, and there they never start.
apiVersion: v1
kind: Node
metadata:
  name: kwok-0
  labels: {type: kwok}
status:
  capacity: &room {cpu: "1000", memory: 10Ti, pods: "100000"}
  allocatable: *room
