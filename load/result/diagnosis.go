package result

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/figure"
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

// Diagnose returns at most one finding for each code, the likeliest cause first, and never nil. It reads nothing but its arguments.
func Diagnose(profile *profiles.Profile, run *Run) []Finding {
	d := diagnosis{profile: profile, run: run, servers: map[string]ServerStage{}}
	for _, same := range fold.By(run.Server, func(s ServerStage) string { return s.Stage }) {
		d.servers[same[0].Stage] = MergeServers(same...)
	}
	neighbor, storm := d.noisyNeighbor()
	lists := d.worst(d.unpaginated)
	// What stands in an earlier line can bring about what stands in a later one. Within a line, the weightier comes first.
	ranked := [][]suspect{
		{{Finding: d.saturatedGenerator()}},
		{d.endpointDown()},
		{d.slowEndpoint()}, {d.refusingEndpoint()},
		{neighbor},
		{d.worst(d.slowWebhook), lists, d.worst(d.slowStorage(storm, lists.Code != ""))},
		{d.apfRejection(), d.inflightRejection(), d.queueRejection(), d.worst(d.queueing), d.worst(d.throttling)},
		{{Finding: d.droppedWatchers()}},
		{d.fallingBehind()},
		d.subjectFaults(),
	}
	findings := []Finding{}
	for _, line := range ranked {
		slices.SortStableFunc(line, func(a, b suspect) int { return cmp.Compare(b.weight, a.weight) })
		for _, s := range line {
			if s.Code != "" {
				findings = append(findings, s.Finding)
			}
		}
	}
	return findings
}

// suspect is a finding with its weight among those that it is ranked with. The zero suspect is none.
type suspect struct {
	Finding
	weight float64
}

const (
	// busyShare is the part of its CPUs above which the generator sets the pace.
	busyShare = 0.85
	// serverWatchTimeout is the soonest that kube-apiserver ends a healthy watch of its own accord.
	serverWatchTimeout = 30 * time.Minute
)

// diagnosis has a method for each rule.
type diagnosis struct {
	profile *profiles.Profile
	run     *Run
	// servers has the figures of each stage, with the replicas added up.
	servers map[string]ServerStage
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
		evidence = append(evidence, fmt.Sprintf("its own lateness has a p99 of %s", figure.Millis(late.P99Ms)))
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
