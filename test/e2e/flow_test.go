//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// runOnCore returns each group's series. The profile gives each group one.
func runOnCore(t *testing.T, settings, spec string) (plugin.Run, map[string]plugin.Series) {
	t.Helper()
	r := plugin.Start(t, plugin.Command{
		Args: []string{"run", "-", "-o", "json", "--core-config", coreSettings(t, settings)}, Stdin: profile(spec),
	}).Exits(0).Result().Runs[0]
	groups := map[string]plugin.Series{}
	for _, s := range r.Series {
		groups[s.Clients] = s
		t.Logf("%s: %d of %d succeeded, p50 %.0f ms; rejections %v", s.Clients, s.Succeeded, s.Offered, s.Latency.Total.P50Ms, s.Rejections)
	}
	return r, groups
}

const floodAndQuiet = `
  duration: 3s
  objects: [{name: o, resource: configmaps, count: 5}]
  clients:
  - {name: flood, STEADY, rate: RATE, retries: 0, as: {user: flood}, requests: [{verb: get, objects: o}]}
  - {name: quiet, arrivals: poisson, qps: -1, rate: 7, retries: 0, as: {user: quiet}, requests: [{verb: VERB, objects: o}]}`

func flooded(rate, quietVerb string) string {
	return strings.NewReplacer("RATE", rate, "VERB", quietVerb).Replace(floodAndQuiet)
}

// In each mode 10 seats of 100 ms serve 100 requests a second, and twice that or more is offered.
func TestFlowControlUnderOneUsersFlood(t *testing.T) {
	const serviceTime = ", serviceTime: {read: 100ms, mutating: 100ms}}"
	t.Run("apf", func(t *testing.T) {
		// Of 107 seats, the level that both users share gets 10 until it first borrows.
		r, groups := runOnCore(t, "{flowControl: {mode: apf, maxRequestsInflight: 100, maxMutatingRequestsInflight: 7}"+serviceTime, flooded("300", "get"))
		flood, quiet := groups["flood"], groups["quiet"]
		// The flood's 6 queues of 50 are full at the end, and are then served too.
		between(t, "served", r.Totals.Succeeded-300, 255, 315)
		equalCounts(t, "the flood's rejections", flood.Rejections, map[string]int{"apf": flood.Failed})
		equal(t, "the quiet user's successes", quiet.Succeeded, quiet.Offered)
		between(t, "the quiet user's median", quiet.Latency.Total.P50Ms, 100, flood.Latency.Total.P50Ms/4)
	})
	t.Run("max-inflight", func(t *testing.T) {
		r, groups := runOnCore(t, "{flowControl: {mode: max-inflight, maxRequestsInflight: 10}"+serviceTime, flooded("600", "get"))
		quiet := groups["quiet"]
		between(t, "served", r.Totals.Succeeded, 240, 310)
		between(t, "the quiet user's rejections", quiet.Rejections["max-inflight"], max(1, quiet.Offered/3), quiet.Offered)
	})
	t.Run("priority-queue", func(t *testing.T) {
		r, groups := runOnCore(t, "{flowControl: {mode: priority-queue, workers: 10, queueCapacity: 100}"+serviceTime, flooded("200", "patch"))
		flood, quiet := groups["flood"], groups["quiet"]
		between(t, "served", r.Totals.Succeeded-100, 255, 315)
		equalCounts(t, "the flood's rejections", flood.Rejections, map[string]int{"priority-queue": flood.Failed})
		between(t, "the writer's median", quiet.Latency.Total.P50Ms, 100, flood.Latency.Total.P50Ms/2)
	})
}

// oneSeat makes a level of one seat and no queue, for the group of testers.
var oneSeat = [][2]string{
	{"prioritylevelconfigurations", `{"metadata":{"name":"one"},"spec":{"type":"Limited","limited":{
		"nominalConcurrencyShares":1,"borrowingLimitPercent":0,"limitResponse":{"type":"Reject"}}}}`},
	{"flowschemas", `{"metadata":{"name":"one"},"spec":{"priorityLevelConfiguration":{"name":"one"},"rules":[{
		"subjects":[{"kind":"Group","group":{"name":"` + cluster.Testers + `"}}],
		"resourceRules":[{"verbs":["*"],"apiGroups":[""],"resources":["configmaps"],"namespaces":["*"]}]}]}}`},
}

func flowPost(ctx context.Context, config *rest.Config, path string, body io.Reader) (int, string, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return 0, "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, config.Host+path, body)
	if err != nil {
		return 0, "", err
	}
	req.Header.Set("Content-Type", "application/json")
	response, err := client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	var text strings.Builder
	fmt.Fprintln(&text, response.Status)
	_ = response.Header.WriteSubset(&text, map[string]bool{"Date": true}) // a Builder does not fail
	_, err = io.Copy(&text, response.Body)
	return response.StatusCode, anyUID.ReplaceAllString(text.String(), "UID"), err
}

var anyUID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// firstRefusal takes seats with creates whose bodies never come, and returns the first answer that one gets.
func firstRefusal(t *testing.T, admin *rest.Config, objects [][2]string) string {
	t.Helper()
	for _, object := range objects {
		code, text, err := flowPost(t.Context(), admin, "/apis/flowcontrol.apiserver.k8s.io/v1/"+object[0], strings.NewReader(object[1]))
		if code != http.StatusCreated {
			t.Fatal(text, err)
		}
	}
	tester := rest.CopyConfig(admin)
	tester.Impersonate = rest.ImpersonationConfig{UserName: cluster.Alice, Groups: []string{cluster.Testers}}
	var calls sync.WaitGroup
	defer calls.Wait()
	const most = 15 // fewer than the seats of the default level, so that only the new one refuses
	answers := make(chan string, most)
	for range most {
		body, held := io.Pipe()
		defer held.Close()
		calls.Go(func() {
			_, text, err := flowPost(t.Context(), tester, "/api/v1/namespaces/default/configmaps", body)
			answers <- fmt.Sprint(text, err)
		})
		select {
		case answer := <-answers:
			return answer
		case <-time.After(300 * time.Millisecond):
		}
	}
	t.Fatal("nothing was refused")
	return ""
}

func TestFlowControlRefusesAsARealServerDoes(t *testing.T) {
	tight := func(mode core.FlowMode) core.FlowControl {
		return core.FlowControl{Mode: mode, MaxRequestsInflight: 240, MaxMutatingRequestsInflight: 1}
	}
	for _, c := range []struct {
		flow    core.FlowControl
		objects [][2]string
	}{{tight(core.FlowAPF), oneSeat}, {tight(core.FlowMaxInflight), nil}} {
		t.Run(string(c.flow.Mode), func(t *testing.T) {
			settings := core.DefaultConfig()
			settings.FlowControl = c.flow
			ours, err := core.Start(t.Context(), settings)
			must(t, err)
			defer ours.Close()
			theirs, err := cluster.Start(cluster.Options{Version: cluster.Newest, Flags: []string{
				fmt.Sprint("--enable-priority-and-fairness=", c.flow.Mode == core.FlowAPF),
				"--max-requests-inflight=240", "--max-mutating-requests-inflight=1",
			}})
			must(t, err)
			defer theirs.Close()

			want := firstRefusal(t, theirs.Config(cluster.Admin), c.objects)
			equal(t, "the real server answers 429", strings.HasPrefix(want, "429"), true)
			equal(t, "the core's answer", firstRefusal(t, ours.RESTConfig(), c.objects), want)
		})
	}
}
