package report

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/load/result"
)

// timingOrder puts a whole before its parts, and those as they happen. Other timings come first, by name.
var timingOrder = []string{"failover", "leaseExpiry", "reconnect", "acquisition", "cacheSync"}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// spelledOut turns queueDepth into "queue depth".
func spelledOut(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "$1 $2"))
}

var behaviourColumns = slices.Concat(names("clients", "time of"), figures("samples"), spreadColumns)

// behaviourFigures returns a row for each timing, and a sentence for each behaviour's other figures.
func behaviourFigures(all pooled) (rows [][]cell, sentences []string) {
	for _, b := range result.MergeBehaviours(all.behaviours...) {
		for _, name := range slices.SortedFunc(maps.Keys(b.Timings), func(x, y string) int {
			return cmp.Or(slices.Index(timingOrder, x)-slices.Index(timingOrder, y), cmp.Compare(x, y))
		}) {
			label, h := spelledOut(name), b.Timings[name]
			if slices.Index(timingOrder, name) > 0 {
				label = "- " + label
			}
			rows = append(rows, append(cells(b.Clients, label, count(h.Count)), spread(h)...))
		}
		var counts, peaks []string
		for _, name := range slices.Sorted(maps.Keys(b.Counts)) {
			text := spelledOut(name) + " " + count(b.Counts[name])
			if name == "flips" && all.seconds > 0 {
				text += " (" + rate(float64(b.Counts[name])/all.seconds) + ")"
			}
			counts = append(counts, text)
		}
		for _, name := range slices.Sorted(maps.Keys(b.Peaks)) {
			if what, isSize := strings.CutSuffix(name, "Bytes"); isSize {
				peaks = append(peaks, spelledOut(what)+" "+size(b.Peaks[name]))
			} else {
				peaks = append(peaks, spelledOut(name)+" "+count(b.Peaks[name]))
			}
		}
		sentences = append(sentences, b.Clients+" ("+spelledOut(b.Kind)+"): "+join("; ", join(", ", counts...),
			htmlIf(len(peaks) > 0, "at most: "+join(", ", peaks...)), htmlIf(len(b.Managers) > 0, "managers: "+join(", ", b.Managers...))))
	}
	return rows, sentences
}

const behavioursAside = "what the clients' own machinery saw"

func (p *page) behaviours(all pooled) {
	rows, sentences := behaviourFigures(all)
	if len(sentences) == 0 {
		return
	}
	p.section("Behaviours", behavioursAside)
	if len(rows) > 0 {
		p.grid(behaviourColumns, rows)
	}
	for _, sentence := range sentences {
		p.item(cell{indent + "- ", faint}, cell{text: sentence})
	}
}

func (p *htmlPage) behaviours(all pooled) {
	if rows, sentences := behaviourFigures(all); len(sentences) > 0 {
		p.Sections = append(p.Sections, htmlSection{Title: "Behaviours", Aside: behavioursAside, Table: htmlGrid(behaviourColumns, rows), Notes: sentences})
	}
}
