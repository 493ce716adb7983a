package report

import (
	"cmp"
	"fmt"
	"math"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// againstSource sets a clone's run beside the cluster that it was imported from.
func againstSource(r *bench.Result, all *result.Run) page.Section {
	source := r.Profile.Metadata.Source
	if source == nil || all.MeasuredSeconds <= 0 {
		return page.Section{}
	}
	var objects, listBytes, events, cpus, memory float64
	for _, set := range r.Profile.Spec.Objects {
		objects += float64(set.Count)
	}
	for _, s := range all.Series {
		listBytes += when(s.Verb == profiles.List, float64(s.Bytes))
	}
	for _, w := range all.Watches {
		events += float64(w.Events)
	}
	for _, stages := range fold.By(measure.Servers(r.Runs...), func(s result.ServerStage) string { return s.Endpoint }) {
		var used, seconds float64
		for _, s := range stages {
			if s.CPUSeconds != nil {
				used, seconds = used+*s.CPUSeconds, seconds+s.Seconds
			}
		}
		cpus += when(seconds > 0, used/seconds)
		memory += float64(*cmp.Or(stages[len(stages)-1].MemoryBytes, new(int64)))
	}
	table, seconds := page.NewTable(page.Names("figure"), page.Figures("source", "this run", "ratio")), all.MeasuredSeconds
	// A 0 may be a figure that could not be read: any of the source's, or one of this run's server.
	add := func(name string, theirs, ours, tolerance float64, format func(float64) string, ofServer bool) {
		text := func(v float64, mayLack bool) string { return cmp.Or(when(mayLack && v == 0, unmeasured), format(v)) }
		ratio := plain.Of(unmeasured)
		if theirs > 0 && (ours > 0 || !ofServer) {
			ratio = when(math.Abs(ours/theirs-1) > tolerance, caution).Of(figure.ThreeDigits(ours / theirs))
		}
		table.Add(cells(name, text(theirs, true), text(ours, ofServer)), []cell{ratio})
	}
	add("objects", float64(source.Objects), objects, 0.1, figure.Number.Format, false)
	add("requests", source.RequestsPerSecond, float64(all.Totals.Succeeded)/seconds, 0.1, figure.Rate, false)
	add("list bytes", source.ListBytesPerSecond, listBytes/seconds, 0.2, sizeRate, false)
	add("watch events", source.EventsPerSecond, events/seconds, 0.2, figure.Rate, false)
	add("server CPUs", source.CPUs, cpus, 0.25, figure.ThreeDigits, true)
	add("server memory", float64(source.MemoryBytes), memory, 0.25, figure.Size, true)
	return page.Section{Title: "Against its source", Aside: "the cluster that this profile was imported from", Table: table}
}

// timesToday gives a search's answer in multiples of a clone's source, or is "".
func timesToday(s *bench.Search) string {
	best := s.Steps[s.Best]
	source := best.Result.Profile.Metadata.Source
	if s.Param != "" || source == nil || source.RequestsPerSecond <= 0 {
		return ""
	}
	held := *cmp.Or(s.Low, &best.Achieved)
	return fmt.Sprintf(" It held %s times today's traffic, the source's %s.",
		figure.ThreeDigits(held/source.RequestsPerSecond), figure.Rate(source.RequestsPerSecond))
}
