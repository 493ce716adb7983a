// Package nodes stands in for the scheduler and for kubelets. It keeps Node objects,
// binds pods to them, reports those pods as running, and finishes their deletion.
//
// No container runs. A pod's resources are not counted, and it never ends by itself.
//
// Nodes and pods get addresses in the reserved range 240.0.0.0/4, which leads nowhere. Each node renews its Lease every 10 seconds.
// A start with a lower count removes the surplus nodes from kept data, but a count of 0 leaves them as they are.
//
// With nodes: {count: 3}, the Nodes stand-in-0 to stand-in-2 update pods as the scheduler and kubelets would, but run no
// container. A new pod is bound to the next node, is Running and Ready after startDelay, and goes at once when it is deleted.
// It never ends by itself, so a Job completes only when you set its pods' phase. Binding respects gates, cordons, node
// selectors and required node affinity, and nothing else.
package nodes
