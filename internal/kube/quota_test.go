package kube

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/cpload/kubectl-cpload/internal/check"
)

func TestTheShareOfAQuota(t *testing.T) {
	// One takes 300m: its container and its sidecar. The init container's memory is the larger.
	pod := AsPod([]byte(`{"spec":{"priorityClassName":"low",
		"containers":[{"resources":{"requests":{"cpu":"200m","memory":"1Mi"},"limits":{"cpu":"1"}}}],
		"initContainers":[{"restartPolicy":"Always","resources":{"limits":{"cpu":"100m"}}},{"resources":{"requests":{"cpu":"250m","memory":"5Mi"}}}]}}`))
	demands := []Demand{{Resource: Pods, Pod: pod, First: 2, Most: 10}, {Resource: ReplicaSets, Most: 3}}
	for _, c := range []struct {
		quota, taken   string
		crowds, noRoom bool
	}{
		{quota: `spec: {hard: {cpu: 10, requests.memory: 1Gi}}`, taken: "3 of the 10 cpu, 50Mi of the 1Gi requests.memory"},
		{quota: `spec: {hard: {limits.cpu: 20}}`, taken: "11 of the 20 limits.cpu"},
		{quota: `spec: {hard: {count/replicasets.apps: 9, secrets: 1}}`, taken: "3 of the 9 count/replicasets.apps"},
		{quota: `{spec: {hard: {pods: 20}}, status: {used: {pods: 7}}}`, taken: "10 of the 13 pods"},
		{quota: `{spec: {hard: {pods: 20}}, status: {used: {pods: 8}}}`, taken: "10 of the 12 pods", crowds: true},
		{quota: `{spec: {hard: {pods: 20}}, status: {used: {pods: 19}}}`, noRoom: true},
		{quota: `{spec: {hard: {pods: 20}}, status: {used: {pods: 25}}}`, noRoom: true},
		{quota: `spec: {hard: {pods: 0}, scopes: [BestEffort]}`},
		{quota: `spec: {hard: {pods: 0}, scopes: [Terminating]}`},
		{quota: `spec: {hard: {pods: 0}, scopes: [NotTerminating, NotBestEffort]}`, noRoom: true},
		{quota: `spec: {hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}`},
		{quota: `spec: {hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [low]}]}}`, noRoom: true},
	} {
		var quota corev1.ResourceQuota
		check.Must(t, yaml.Unmarshal([]byte(c.quota), &quota))
		quota.Name = "q"
		var want Share
		if c.taken != "" {
			want.Taken = "up to " + c.taken + " that the quota q has free"
		}
		if c.crowds {
			want.Crowding = want.Taken
		}
		share, err := shareOf(quota, demands)
		check.Equal(t, c.quota, share, want)
		check.Equal(t, c.quota+" has no room", errors.Is(err, ErrNoRoom), c.noRoom)
	}
}
