package result

import (
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

const (
	// seatBytes is how much of a list costs one more seat in Priority and Fairness.
	seatBytes = 100_000
	// floodShare is the part of all the demand from which one group counts as a flood.
	floodShare = 2.0 / 3
	// harmShare is the part of its requests that a group must lose to count as harmed.
	harmShare = 0.05
)

// seats measures what was asked of the server: one for each attempt, and more for large answers.
// Time at the server would not do, since a group that is kept waiting has a lot of it.
func (s Stats) seats() float64 { return float64(s.Attempts) * (1 + s.answerSize()/seatBytes) }

// answerSize is the mean of one answer, or one page, before compression, which is what the server had to build.
func (s Stats) answerSize() float64 {
	return float64(max(s.PlainBytes, s.Bytes)) / float64(max(s.Attempts-s.Rejections.Total(), s.Succeeded, 1))
}

// demand returns each group's seats in a stage, or in all for "".
func (d diagnosis) demand(stage string) map[string]float64 {
	demand := map[string]float64{}
	for _, s := range d.run.Series {
		if stage == "" || s.Stage == stage {
			demand[s.Clients] += s.seats()
		}
	}
	return demand
}

// flood returns the one of several groups that has most of the demand, if any has, and its share.
func flood(demand map[string]float64) (group string, share float64) {
	var all, most float64
	for name, own := range demand {
		if all += own; own > most {
			group, most = name, own
		}
	}
	if most == all || most < floodShare*all {
		return "", 0
	}
	return group, most / all
}

// noisyNeighbor also returns the stage of the storm, if comparing stages showed it and nothing else happened then.
func (d diagnosis) noisyNeighbor() (worst suspect, storm string) {
	demands := map[string]map[string]float64{} // a second, by stage and group
	for _, stage := range d.run.Stages {
		if stage.Measured && stage.Seconds > 0 {
			demands[stage.Name] = d.demand(stage.Name)
			for group := range demands[stage.Name] {
				demands[stage.Name][group] /= stage.Seconds
			}
		}
	}
	for _, same := range fold.By(d.run.Series, func(s Series) [3]string { return [3]string{s.Clients, string(s.Verb), s.Objects} }) {
		for _, beside := range same {
			then := demands[beside.Stage]
			neighbor, share := flood(then)
			if neighbor == "" || neighbor == beside.Clients {
				continue
			}
			for _, calm := range same {
				// If the victim's own load rose as well, it is all the load that is too much.
				before := demands[calm.Stage]
				if then[neighbor] < 3*before[neighbor] || then[calm.Clients] > 2*before[calm.Clients] {
					continue
				}
				if harm, weight := harmOf(calm, beside); weight > worst.weight {
					worst, storm = suspect{Finding{
						"noisy-neighbor",
						fmt.Sprintf("Clients %q brought %s of the load in stage %q, %s. Beside them, %s requests of clients %q %s in stage %q.",
							neighbor, figure.Percent(100*share), beside.Stage, d.mainLoad(neighbor, beside.Stage), beside.Verb, beside.Clients, harm, calm.Stage),
						d.neighborAdvice(neighbor, beside.Clients),
					}, weight}, beside.Stage
				}
			}
		}
	}
	if worst.Code == "" {
		return d.crowdedOut(), ""
	}
	// A fault, say, may have slowed the store as well.
	if len(d.run.Events) > 0 {
		storm = ""
	}
	return worst, storm
}

// harmOf says how a series fared beside a flood, if that was clearly worse than in calm. The weight is from 0 to 1.
func harmOf(calm, beside Series) (harm string, weight float64) {
	if min(calm.Offered, beside.Offered) < fewestSamples {
		return "", 0
	}
	if lost := shareOf(beside.Failed, beside.Offered) - shareOf(calm.Failed, calm.Offered); lost >= harmShare && beside.Failed >= fewestSamples {
		harm, weight = fmt.Sprintf("failed in %s of cases, against %s", figure.Share(beside.Failed, beside.Offered), figure.Share(calm.Failed, calm.Offered)), lost
	}
	a, b := calm.Latency.Server, beside.Latency.Server
	if min(a.Count, b.Count) >= fewestSamples && b.MeanMs >= 3*a.MeanMs && b.P90Ms-a.P90Ms >= floorMs && b.P50Ms >= 2*a.P50Ms && 1-a.MeanMs/b.MeanMs > weight {
		harm, weight = fmt.Sprintf("took a mean of %s at the server, against %s", figure.Millis(b.MeanMs), figure.Millis(a.MeanMs)), 1-a.MeanMs/b.MeanMs
	}
	return harm, weight
}

func shareOf(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

// mainLoad describes a group's heaviest series in a stage, or in any for "".
func (d diagnosis) mainLoad(group, stage string) string {
	var heaviest Series
	for _, s := range d.run.Series {
		if s.Clients == group && (stage == "" || s.Stage == stage) && s.seats() > heaviest.seats() {
			heaviest = s
		}
	}
	text := fmt.Sprintf("with %s %s requests", figure.Count(heaviest.Attempts), heaviest.Verb)
	if size := heaviest.answerSize(); size >= seatBytes {
		text += " of " + figure.Size(size) + " each"
	}
	return text
}

// crowdedOut needs no calm stage: it finds a group that is refused in a level which a flood fills.
func (d diagnosis) crowdedOut() (worst suspect) {
	neighbor, share := flood(d.demand(""))
	for _, f := range d.run.FlowControl {
		refused := shareOf(f.Rejected, f.Attempts)
		if neighbor != "" && f.Clients != neighbor && d.inLevel(neighbor, f.PriorityLevel) && f.Rejected >= fewestSamples && refused >= max(harmShare, worst.weight) {
			worst = suspect{Finding{
				"noisy-neighbor",
				fmt.Sprintf("Clients %q brought %s of the load, %s. In their priority level, %s of the attempts of clients %q were refused.",
					neighbor, figure.Percent(100*share), d.mainLoad(neighbor, ""), figure.Share(f.Rejected, f.Attempts), f.Clients),
				d.neighborAdvice(neighbor, f.Clients),
			}, refused}
		}
	}
	return worst
}

func (d diagnosis) inLevel(group, level string) bool {
	return slices.ContainsFunc(d.run.FlowControl, func(f FlowStats) bool { return f.Clients == group && f.PriorityLevel == level })
}

func (d diagnosis) neighborAdvice(neighbor, victim string) string {
	advice := fmt.Sprintf("Have %q send less, or put it in a priority level with few seats, by a FlowSchema such as top --flowschema USER prints.", neighbor)
	for _, f := range d.run.FlowControl {
		switch {
		case f.Clients != neighbor:
		case d.inLevel(victim, f.PriorityLevel):
			return fmt.Sprintf("They share the priority level %q: give %q one of its own with few seats, by a FlowSchema, or have it send less. "+
				"While the load runs, top --flowschema USER prints one.", f.PriorityLevel, neighbor)
		case f.PriorityLevel != "exempt":
			advice = fmt.Sprintf("Its level %q still lets too much through: lower its nominalConcurrencyShares and borrowingLimitPercent, or have %q send less.", f.PriorityLevel, neighbor)
		}
	}
	return advice
}
