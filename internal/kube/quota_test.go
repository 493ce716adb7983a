package kube

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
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
		var want share
		if c.taken != "" {
			want.taken = "up to " + c.taken + " that the quota q has free"
		}
		if c.crowds {
			want.crowding = want.taken
		}
		got, err := shareOf(quota, demands)
		check.Equal(t, c.quota, got, want)
		check.Equal(t, c.quota+" has no room", err != nil, c.noRoom)
	}
}

func TestOnlyAllowUnsafeLetsARunCrowdAQuota(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/hidden/") {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `{"items":[{"metadata":{"name":"q"},"spec":{"hard":{"pods":"10"}}}]}`)
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL}, "test")
	check.Must(t, err)
	defer client.Close()
	for _, c := range []struct {
		namespace      string
		pods           int
		unsafe         bool
		notes, refusal string
	}{
		{"n", 8, false, "quota", ""},
		{"n", 9, false, "", "the pods would take up to 9 of the 10 pods that the quota q has free, so that others in the namespace could be refused; " +
			"make fewer; pass --allow-unsafe if you mean it"},
		{"n", 9, true, "quota unsafe", ""},
		{"n", 11, true, "", "the pods do not fit: there is no room for 11 pods: the quota q has 10 free; make fewer"},
		{"hidden", 11, false, "quota-unread", ""},
	} {
		notes, err := client.CheckQuotas(t.Context(), QuotaCheck{
			Namespace: c.namespace, Demands: []Demand{{Resource: Pods, First: c.pods, Most: c.pods}}, Subject: "the pods", Advice: "make fewer", AllowUnsafe: c.unsafe,
		})
		check.Equal(t, "notes", strings.Join(fold.Map(notes, func(w result.Warning) string { return w.Code }), " "), c.notes)
		check.Equal(t, "refusal", fmt.Sprint(err), cmp.Or(c.refusal, "<nil>"))
	}
}
