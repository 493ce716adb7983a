package result

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Finding is one cause of slowness or failure that a run's figures show.
type Finding struct {
	Code string `json:"code"`
	// Evidence gives the figures of the worst case, and Advice the setting to change.
	Evidence string `json:"evidence"`
	Advice   string `json:"advice"`
}

// Diagnose returns at most one finding for each code, and never nil. It reads nothing but its arguments.
func Diagnose(profile *profiles.Profile, run *Run) []Finding {
	d := diagnosis{profile, run}
	findings := []Finding{}
	for _, rule := range []func() Finding{
		d.saturatedGenerator, d.worst(d.throttling), d.apfRejection, d.inflightRejection, d.queueRejection, d.worst(d.queueing),
		d.worst(d.slowWebhook), d.worst(d.slowStorage), d.worst(d.unpaginated), d.droppedWatchers,
	} {
		if finding := rule(); finding.Code != "" {
			findings = append(findings, finding)
		}
	}
	return findings
}

const (
	// busyShare is the part of its CPUs above which the generator sets the pace.
	busyShare = 0.85
	// serverWatchTimeout is the soonest that kube-apiserver ends a healthy watch of its own accord.
	serverWatchTimeout = 30 * time.Minute
)

// diagnosis has a method for each rule. The zero Finding is none.
type diagnosis struct {
	profile *profiles.Profile
	run     *Run
}

// group is the zero Group for a name that the profile lacks.
func (d diagnosis) group(name string) profiles.Group {
	for _, g := range d.profile.Spec.Clients {
		if g.Name == name {
			return g
		}
	}
	return profiles.Group{}
}

func (d diagnosis) saturatedGenerator() Finding {
	var evidence []string
	if late := d.run.Totals.Latency.Schedule; late.P99Ms > float64(MaxLateness.Milliseconds()) {
		evidence = append(evidence, fmt.Sprintf("its own lateness has a p99 of %s", inMillis(late.P99Ms)))
	} else if d.run.HasWarning(WarnFellBehind) {
		evidence = append(evidence, fmt.Sprintf("its own lateness, failed requests included, has a p99 over %s", MaxLateness))
	}
	// A closed loop is never late, however slow the generator is.
	closed := slices.ContainsFunc(d.profile.Spec.Clients, func(g profiles.Group) bool { return g.Concurrency > 0 })
	g := d.run.Generator
	if g != nil && !g.Shared && g.Seconds >= 1 && g.CPUs > 0 && (closed || len(evidence) > 0) {
		if used := g.CPUSeconds / g.Seconds / float64(g.CPUs); used >= busyShare {
			evidence = append(evidence, fmt.Sprintf("it used %.0f%% of the CPU that it may (GOMAXPROCS is %d)", 100*used, g.CPUs))
		}
	}
	if len(evidence) == 0 {
		return Finding{}
	}
	advice := "Give cpload more CPU, or lower the load with --scale."
	if g != nil && g.Shared {
		advice += " The core shares its process: `serve` runs it apart."
	}
	return Finding{"generator-saturated", "The generator held the load back: " + strings.Join(evidence, ", and ") + ".", advice}
}

// refusals describes the attempts that failed with a cause, and is empty if none did.
func (d diagnosis) refusals(cause Cause, by string) string {
	n, attempts := d.run.Totals.Rejections[cause], d.run.Totals.Attempts
	for _, w := range d.run.Watches {
		n, attempts = n+w.Rejections[cause], attempts+w.Attempts
	}
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%s refused %d of %d attempts with 429", by, n, attempts)
}

func (d diagnosis) apfRejection() Finding {
	evidence := d.refusals(CauseAPF, "Priority and Fairness")
	if evidence == "" {
		return Finding{}
	}
	var most FlowStats
	for _, flow := range d.run.FlowControl {
		if flow.Rejected > most.Rejected {
			most = flow
		}
	}
	if most.Rejected > 0 {
		evidence += fmt.Sprintf(", %d of them from clients %q in priority level %q (FlowSchema %q)", most.Rejected, most.Clients, most.PriorityLevel, most.FlowSchema)
	}
	counts := map[string]int64{}
	for _, stage := range d.run.Server {
		fold.AddCounts(counts, stage.Level(most.PriorityLevel).Rejected)
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	if len(reasons) > 0 {
		evidence += "; for that level the server counts " + strings.Join(reasons, ", ")
	}
	advice := "Raise the level's nominalConcurrencyShares, or lower the clients' qps."
	if counts["queue-full"] > 0 {
		advice += " A higher queueLengthLimit takes longer bursts."
	}
	if counts["concurrency-limit"] > 0 {
		advice += " With limitResponse type Queue, requests would wait instead."
	}
	return Finding{"apf-rejection", evidence + ".", advice}
}

func (d diagnosis) inflightRejection() Finding {
	if evidence := d.refusals(CauseMaxInflight, "The limit on requests in flight"); evidence != "" {
		return Finding{"max-inflight-rejection", evidence + ".", "Raise --max-requests-inflight or --max-mutating-requests-inflight, or lower the clients' qps."}
	}
	return Finding{}
}

func (d diagnosis) queueRejection() Finding {
	if evidence := d.refusals(CausePriorityQueue, "The core's priority queue"); evidence != "" {
		return Finding{"priority-queue-rejection", evidence + ".", "Raise flowControl.workers or flowControl.queueCapacity, or lower the clients' qps."}
	}
	return Finding{}
}

func (d diagnosis) droppedWatchers() Finding {
	var terminated int64
	for _, stage := range d.run.Server {
		if stage.Restarted {
			return Finding{}
		}
		if stage.TerminatedWatchers != nil {
			terminated += *stage.TerminatedWatchers
		}
	}
	if slices.ContainsFunc(d.run.Events, func(e Event) bool { return e.EndsWatches }) {
		return Finding{}
	}
	var finding Finding
	var most int64
	for _, w := range d.run.Watches {
		// Restarts leaves out the ends that a client asked for. A 410 may be ours or the server's doing, which its count bounds.
		ended := w.Restarts + min(w.Expired, terminated)
		if terminated == 0 && d.profile.Duration()+d.profile.Spec.Drain >= serverWatchTimeout {
			continue
		}
		if ended <= most {
			continue
		}
		most = ended
		finding = Finding{
			"dropped-watchers", fmt.Sprintf("Of the watches of clients %q, %d ended unasked", w.Clients, ended),
			"Check the idle and stream time-outs of any proxy or load balancer on the way, and that the watchers keep up.",
		}
		if terminated > 0 {
			finding.Evidence += fmt.Sprintf(", and the server closed %d, of all its users', for falling behind", terminated)
			finding.Advice = "Send each watcher less, with labelSelector, fieldSelector or metadataOnly, or read faster, with contentType protobuf."
		}
		finding.Evidence += "."
	}
	return finding
}

func inMillis(ms float64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.2f s", ms/1000)
	}
	return fmt.Sprintf("%.0f ms", ms)
}
