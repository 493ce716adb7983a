package measure

import (
	"slices"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Servers returns the figures of all the runs' stages and replicas, but for those across a restart.
func Servers(runs ...result.Run) []result.ServerStage {
	all := slices.Concat(fold.Map(runs, func(run result.Run) []result.ServerStage { return run.Server })...)
	return slices.DeleteFunc(all, func(s result.ServerStage) bool { return s.Restarted })
}

// cpuPerRequest is one sample for a whole run. A price of zero only says that the server's clock is too coarse.
func cpuPerRequest(s Selection) Reading {
	price := result.MergeServers(Servers(*s.run)...).CPUSecondsPerRequest
	if price == nil || *price <= 0 {
		return Reading{}
	}
	return Reading{Value: 1000 * *price, Samples: 1}
}

// peakMemory has a sample for each scrape of the selected stages, or none if any replica's figure for any of them is missing.
func peakMemory(s Selection) (r Reading) {
	for _, span := range s.run.Stages {
		if !span.Measured || s.Stage != "" && span.Name != s.Stage {
			continue
		}
		replicas := 0
		for _, server := range s.run.Server {
			if server.Stage == span.Name && server.PeakMemoryBytes != nil && !server.Restarted {
				r.Value = max(r.Value, float64(*server.PeakMemoryBytes))
				r.Samples += int64(max(len(server.Samples), 2))
				replicas++
			}
		}
		if replicas < max(len(s.run.Endpoints), 1) {
			return Reading{}
		}
	}
	if len(s.run.Server) > 0 && s.run.Server[0].StartMemoryBytes != nil {
		r.AtStart = float64(*s.run.Server[0].StartMemoryBytes)
	}
	return r
}

func peakMemoryAgainst(s Selection, limit float64) Reading {
	r := peakMemory(s)
	switch {
	case r.Samples == 0:
		r.Note = "the server did not report its memory throughout: see the warnings, and --scrape"
	case r.AtStart > limit:
		r.Note = "the server already used " + figure.Size(r.AtStart) + " when measuring began, perhaps from an earlier load"
	}
	return r
}
