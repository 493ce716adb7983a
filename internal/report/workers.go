package report

import (
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/load"
)

const workersAside = "lateness is the generator's own"

var workerColumns = slices.Concat(figures("worker"), names("status"), figures("offered", "attempts", "lateness p99", "CPU", "of CPUs"))

func workerRows(runs []load.Run) (rows [][]cell) {
	for _, run := range runs {
		for _, w := range run.Workers {
			row := []cell{{text: strconv.Itoa(w.Index)}, statusCell(w.Status)}
			if w.Status == load.Lost {
				rows = append(rows, append(row, cells(unmeasured, unmeasured, unmeasured, unmeasured, unmeasured)...))
				continue
			}
			rows = append(rows, append(row, cells(count(w.Offered), count(w.Attempts), millis(w.ScheduleP99Ms), millis(1000*w.CPUSeconds), strconv.Itoa(w.CPUs))...))
		}
	}
	return rows
}

func (p *page) workers(runs []load.Run) {
	if rows := workerRows(runs); len(rows) > 0 {
		p.section("Workers", workersAside)
		p.grid(workerColumns, rows)
	}
}

func (p *htmlPage) workers(runs []load.Run) {
	p.add(htmlSection{Title: "Workers", Aside: workersAside, Table: htmlGrid(workerColumns, workerRows(runs))})
}
