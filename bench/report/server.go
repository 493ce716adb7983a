package report

import (
	"slices"

	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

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

// server has a row for each stage, pooled over the runs.
func server(runs []result.Run) page.Section {
	t := page.NewTable(page.Names("stage"), page.Figures("APF wait", "APF 429s", "etcd", "webhooks", "closed watches", "CPUs", "memory", "database"))
	var stages []result.ServerStage
	for _, run := range runs {
		stages = append(stages, run.Server...)
	}
	stages = slices.DeleteFunc(stages, func(s result.ServerStage) bool { return s.Restarted })
	for _, same := range fold.By(stages, func(s result.ServerStage) string { return s.Stage }) {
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
		t.Add(cells(same[0].Stage, wait.text(figure.Millis), rejected.or(figure.Count(rejected.sum)), etcd.text(figure.Millis), webhooks.text(figure.Millis),
			terminated.or(figure.Count(terminated.sum)), cpu.text(figure.ThreeDigits), memory.or(figure.Size(memory.peak)), database.or(figure.Size(database.peak))))
	}
	return page.Section{Title: "Server", Aside: "its own metrics, which cover all its users; times are means", Rank: page.Detail, Table: t}
}
