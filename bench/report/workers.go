package report

import (
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/load/result"
)

const workersAside = "lateness is the generator's own"

var workerColumns = slices.Concat(figures("worker"), names("status"), figures("offered", "attempts", "lateness p99", "CPU", "of CPUs"))

func workerRows(runs []result.Run) (rows [][]cell) {
	for _, run := range runs {
		for _, w := range run.Workers {
			row := []cell{{text: strconv.Itoa(w.Index)}, statusCell(w.Status)}
			if w.Status == result.Lost {
				rows = append(rows, append(row, cells(unmeasured, unmeasured, unmeasured, unmeasured, unmeasured)...))
				continue
			}
			rows = append(rows, append(row, cells(count(w.Offered), count(w.Attempts), millis(w.ScheduleP99Ms), millis(1000*w.CPUSeconds), strconv.Itoa(w.CPUs))...))
		}
	}
	return rows
}

func (p *page) workers(runs []result.Run) {
	if rows := workerRows(runs); len(rows) > 0 {
		p.section("Workers", workersAside)
		p.grid(workerColumns, rows)
	}
}

func (p *htmlPage) workers(runs []result.Run) {
	p.add(htmlSection{Title: "Workers", Aside: workersAside, Table: htmlGrid(workerColumns, workerRows(runs))})
}
