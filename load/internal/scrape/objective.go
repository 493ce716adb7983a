package scrape

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/result"
)

// objective counts requests against upstream's limit on their p99, which is for each built-in resource, verb and scope.
func (s scrape) objective() (all []result.ServerObjective) {
	for _, kind := range []struct {
		name    string
		seconds float64
		verbs   []string
	}{
		{"mutating", 1, []string{"POST", "PUT", "PATCH", "APPLY", "DELETE"}}, {"get", 1, []string{"GET"}}, {"list", 30, []string{"LIST"}},
	} {
		whole, calls := buckets{}, map[string]buckets{}
		for _, bucket := range s[metricObjective] {
			edge, err := strconv.ParseFloat(bucket.labels["le"], 64)
			name, inside := callOf(bucket.labels)
			if err != nil || !inside || !slices.Contains(kind.verbs, bucket.labels["verb"]) {
				continue
			}
			if calls[name] == nil {
				calls[name] = buckets{}
			}
			calls[name][edge] += bucket.value
			whole[edge] += bucket.value
		}
		sum := whole.against(kind.name, kind.seconds)
		o := result.ServerObjective{Kind: kind.name, LimitMs: 1000 * kind.seconds, Count: sum.Count, Over: sum.Over, P99AtMostMs: sum.P99AtMostMs}
		for _, name := range slices.Sorted(maps.Keys(calls)) {
			if call := calls[name].against(name, kind.seconds); call.Count > 0 && len(o.Calls) < maxNames {
				o.Calls = append(o.Calls, call)
			}
		}
		if o.Count > 0 {
			all = append(all, o)
		}
	}
	return all
}

func resourceOf(labels map[string]string) string {
	return schema.GroupResource{Group: labels["group"], Resource: labels["resource"]}.String()
}

// callOf names the call that a series is about, and says whether the objective covers it.
func callOf(labels map[string]string) (name string, inside bool) {
	verb, subresource, scope := labels["verb"], labels["subresource"], labels["scope"]
	name = strings.TrimSuffix(verb+" "+resourceOf(labels)+"/"+subresource, "/")
	if verb == "LIST" {
		name += " (" + scope + ")"
	}
	ofCollection := verb == "DELETE" && scope != "resource" // which is how a deletecollection is labelled
	return name, labels["resource"] != "" && kube.BuiltInGroup(labels["group"]) && !ofCollection && !kube.IsStream(subresource)
}

// buckets is a histogram's counts, by each bucket's upper edge in seconds.
type buckets map[float64]float64

// against counts nothing unless the limit is one of the edges.
func (b buckets) against(name string, limit float64) result.ObjectiveCall {
	c, count := result.ObjectiveCall{Name: name}, b[math.Inf(1)]
	if _, exact := b[limit]; count == 0 || !exact {
		return c
	}
	c.Count, c.Over = int64(count), int64(max(count-b[limit], 0))
	for edge, n := range b {
		if ms := 1000 * edge; n >= 0.99*count && !math.IsInf(edge, 1) && (c.P99AtMostMs == 0 || ms < c.P99AtMostMs) {
			c.P99AtMostMs = ms
		}
	}
	return c
}
