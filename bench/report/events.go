package report

import (
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/load/result"
)

func moment(event result.Event) string {
	return strconv.FormatFloat(event.AtSeconds, 'f', 2, 64) + " s"
}

func (p *page) events(runs []result.Run) {
	var rows [][]cell
	for i, run := range runs {
		for _, event := range run.Events {
			rows = append(rows, cells(strconv.Itoa(i+1), moment(event), event.Text))
		}
	}
	if len(rows) == 0 {
		return
	}
	p.section("Events", "timed from the start of the load")
	p.grid(slices.Concat(figures("run", "at"), names("event")), rows)
}
