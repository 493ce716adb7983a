//go:build e2e

package plugin

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// Result is the result document as an outside script reads it. It shares no
// type with the product, so a renamed field shows here.
type Result struct {
	APIVersion, Kind string
	Target           struct{ Kind, Context, Server, Version, User string }
	Runs             []Run
	Thresholds       []struct {
		Name    string
		Passed  bool
		Samples int
	}
}

// Run is one repetition.
type Run struct {
	ID, Status      string
	Transport       string
	MeasuredSeconds float64
	Warnings        []struct{ Code, Message string }
	Totals          Stats
	Series          []Series
	Watches         []Watches
	FlowControl     []struct {
		Clients, FlowSchema, PriorityLevel string
		Attempts, Rejected                 int
	}
	Causes []struct {
		Cause   string
		Samples []string
	}
	Workers  []Worker
	Findings []struct{ Code, Evidence string }
	Server   []struct {
		Stage, Endpoint string
		PeakMemoryBytes int
	}
	Endpoints []struct {
		URL string
		Stats
	}
	Lifecycle   []Lifecycle
	Consistency struct {
		Checked, Violations map[string]int
		Examples            []struct {
			Check, Text string
			Requests    []struct{ Verb, Version, Endpoint, AuditID string }
		}
	}
}

// Lifecycle is how one await went after one kind of write.
type Lifecycle struct {
	Objects, Name, After                     string
	Expected, Reached, Unfinished            int
	Latency, Lag                             Histogram
	Stragglers                               []struct{ Object, Status string }
	ReachedPerSecond, BacklogGrowthPerSecond float64
	FallingBehind                            bool
	Uncounted                                struct {
		Count  int
		Reason string
	}
}

// Worker is the health of one of the processes that shared a run.
type Worker struct {
	Index, Offered, Attempts, CPUs int
	Status, Message                string
	ScheduleP99Ms, CPUSeconds      float64
}

// Series is the requests of one stage, group, verb and set.
type Series struct {
	Stage, Clients, Verb, Class, Objects string
	Stats
}

// Stats counts requests.
type Stats struct {
	Offered, Succeeded, Failed, Unsent, Attempts, Bytes, PlainBytes int
	Rejections, UnsentBy                                            map[string]int
	Latency                                                         struct{ Total, Schedule, Throttle, Backoff, Credentials, Server, Rejected Histogram }
}

// Watches sums up one group's watches.
type Watches struct {
	Clients                                             string
	Opened, Events, Expected, Missed, Restarts, Expired int
	Rejections                                          map[string]int
	Lag                                                 Histogram
}

// Histogram is a distribution of durations.
type Histogram struct {
	Count                      int
	P50Ms, P90Ms, P99Ms, MaxMs float64
	HDR                        string
}

// Result reads what a finished run printed with -o json.
func (p *Process) Result() Result {
	p.t.Helper()
	return parse(p.t, p.Stdout())
}

// ReadResult reads what a run saved with --out.
func ReadResult(t testing.TB, path string) Result {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(data))
}

var nullField = regexp.MustCompile(`"\w+":\s*null`)

// parse also checks what holds for every result.
func parse(t testing.TB, text string) Result {
	t.Helper()
	var r Result
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatalf("the result is not JSON: %v\n%.500s", err, text)
	}
	if r.APIVersion != "cpload/v1" || r.Kind != "Result" || len(r.Runs) == 0 {
		t.Fatalf("not a result with a run: %.500s", text)
	}
	// A template is the user's, and is kept as written.
	own := text
	for _, template := range gjson.Get(text, "profile.spec.objects.#.template").Array() {
		own = strings.Replace(own, template.Raw, "{}", 1)
	}
	if field := nullField.FindString(own); field != "" {
		t.Errorf("the result has %s", field)
	}
	if strings.Contains(text, cluster.Secret) {
		t.Error("the result holds a token")
	}
	for _, run := range r.Runs {
		offered, attempts := 0, 0
		for _, s := range run.Series {
			offered, attempts = offered+s.Offered, attempts+s.Attempts
		}
		if offered != run.Totals.Offered || attempts != run.Totals.Attempts {
			t.Errorf("the series add up to %d offered and %d attempts, the totals say %d and %d",
				offered, attempts, run.Totals.Offered, run.Totals.Attempts)
		}
		for _, s := range append([]Series{{Stats: run.Totals}}, run.Series...) {
			if s.Offered != s.Succeeded+s.Failed+s.Unsent {
				t.Errorf("%s %s: %d offered is not %d succeeded + %d failed + %d unsent",
					s.Clients, s.Verb, s.Offered, s.Succeeded, s.Failed, s.Unsent)
			}
		}
	}
	return r
}
