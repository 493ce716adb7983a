package report

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
)

// timingOrder puts a whole before its parts, and those as they happen. Other timings come first, by name.
var timingOrder = []string{"failover", "leaseExpiry", "reconnect", "acquisition", "cacheSync"}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// spelledOut turns queueDepth into "queue depth".
func spelledOut(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "$1 $2"))
}

// behaviours has a row for each timing, and a sentence for each behaviour's other figures.
func behaviours(all *result.Run) page.Section {
	s := page.Section{
		Title: "Behaviours", Aside: "what the clients' own machinery saw",
		Table: page.NewTable(page.Names("clients", "time of"), page.Figures("samples", "unfinished"), spreadColumns),
	}
	for _, b := range all.Behaviours {
		for _, name := range slices.SortedFunc(slices.Values(measure.Timings(b)), func(x, y string) int {
			return cmp.Or(slices.Index(timingOrder, x)-slices.Index(timingOrder, y), cmp.Compare(x, y))
		}) {
			label, times := spelledOut(name), measure.OfTiming(b, name)
			if slices.Index(timingOrder, name) > 0 {
				label = "- " + label
			}
			s.Table.Add(cells(b.Clients, label, figure.Count(b.Timings[name].Count)), []cell{when(times.Unended > 0, bad.Unless0(times.Unended))}, spread(times))
		}
		var counts, peaks []string
		for _, name := range slices.Sorted(maps.Keys(b.Counts)) {
			text := spelledOut(name) + " " + figure.Count(b.Counts[name])
			if name == "flips" && all.MeasuredSeconds > 0 {
				text += " (" + figure.Rate(float64(b.Counts[name])/all.MeasuredSeconds) + ")"
			}
			counts = append(counts, text)
		}
		for _, name := range slices.Sorted(maps.Keys(b.Peaks)) {
			if what, isSize := strings.CutSuffix(name, "Bytes"); isSize {
				peaks = append(peaks, spelledOut(what)+" "+figure.Size(b.Peaks[name]))
			} else {
				peaks = append(peaks, spelledOut(name)+" "+figure.Count(b.Peaks[name]))
			}
		}
		s.Items = append(s.Items, plain.Of(b.Clients+" ("+spelledOut(b.Kind)+"): "+join("; ", join(", ", counts...),
			when(len(peaks) > 0, "at most: "+join(", ", peaks...)), when(len(b.Managers) > 0, "managers: "+join(", ", b.Managers...)))))
	}
	s.Table.DropEmpty("unfinished")
	return s
}
