package report

import (
	"slices"

	"github.com/cpload/kubectl-cpload/load/result"
)

const serverAside = "its own metrics, which cover all its users; times are means"

var serverColumns = append(names("stage"),
	figures("APF wait", "APF 429s", "etcd", "webhooks", "closed watches", "CPUs", "memory", "database")...)

// meanOf pools the server's means.
type meanOf struct{ sum, weight float64 }

func (m *meanOf) add(t *result.ServerTiming) {
	if t != nil {
		m.sum, m.weight = m.sum+t.MeanMs*float64(t.Count), m.weight+float64(t.Count)
	}
}

func (m meanOf) text(format func(float64) string) string {
	if m.weight <= 0 {
		return unmeasured
	}
	return format(m.sum / m.weight)
}

// given is a figure that no scrape may have had.
type given struct {
	sum, peak int64
	known     bool
}

func (g *given) add(n *int64) {
	if n != nil {
		g.sum, g.peak, g.known = g.sum+*n, max(g.peak, *n), true
	}
}

func (g given) or(text string) string {
	if !g.known {
		return unmeasured
	}
	return text
}

// serverRows has a row for each stage, pooled over the runs.
func serverRows(runs []result.Run) (rows [][]cell) {
	var stages []result.ServerStage
	for _, run := range runs {
		stages = append(stages, run.Server...)
	}
	stages = slices.DeleteFunc(stages, func(s result.ServerStage) bool { return s.Restarted })
	for _, same := range groupBy(stages, func(s result.ServerStage) string { return s.Stage }) {
		var wait, etcd, webhooks, cpu meanOf
		var rejected, terminated, memory, database given
		for _, s := range same {
			if s.PriorityLevels != nil {
				rejected.known = true
			}
			for _, level := range s.PriorityLevels {
				wait.add(level.Wait)
				for _, n := range level.Rejected {
					rejected.add(&n)
				}
			}
			etcd.add(s.Etcd)
			for _, hook := range s.Webhooks {
				webhooks.add(&hook)
			}
			if s.CPUSeconds != nil {
				cpu.sum, cpu.weight = cpu.sum+*s.CPUSeconds, cpu.weight+s.Seconds
			}
			terminated.add(s.TerminatedWatchers)
			memory.add(s.MemoryBytes)
			database.add(s.DatabaseBytes)
		}
		rows = append(rows, cells(same[0].Stage, wait.text(millis), rejected.or(count(rejected.sum)), etcd.text(millis), webhooks.text(millis),
			terminated.or(count(terminated.sum)), cpu.text(threeDigits), memory.or(size(memory.peak)), database.or(size(database.peak))))
	}
	return rows
}

func (p *page) server(runs []result.Run) {
	if rows := serverRows(runs); len(rows) > 0 {
		p.section("Server", serverAside)
		p.grid(serverColumns, rows)
	}
}

func (p *htmlPage) server(runs []result.Run) {
	p.add(htmlSection{Title: "Server", Aside: serverAside, Table: htmlGrid(serverColumns, serverRows(runs))})
}
