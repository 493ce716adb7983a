package report

import (
	"slices"

	"github.com/cpload/kubectl-cpload/load/result"
)

// pooled is every run of a result as one: counts are added and histograms merged.
type pooled struct {
	seconds      float64
	stageSeconds map[string]float64 // measured stages only
	totals       result.Stats
	series       []result.Series
	watches      []result.WatchStats
	behaviours   []result.BehaviourStats
	flows        []result.FlowStats
	causes       []result.CauseDetail
	pools        []result.PoolStats
	warnings     []result.Warning
}

func pool(runs []result.Run) pooled {
	all := pooled{stageSeconds: map[string]float64{}}
	totals := make([]result.Stats, len(runs))
	for i, run := range runs {
		totals[i] = run.Totals
		all.seconds += run.MeasuredSeconds
		for _, stage := range run.Stages {
			if stage.Measured {
				all.stageSeconds[stage.Name] += stage.Seconds
			}
		}
		all.series = append(all.series, run.Series...)
		all.watches = append(all.watches, run.Watches...)
		all.behaviours = append(all.behaviours, run.Behaviours...)
		all.flows = append(all.flows, run.FlowControl...)
		all.causes = append(all.causes, run.Causes...)
		all.pools = append(all.pools, run.Pools...)
		for _, warning := range run.Warnings {
			if !slices.Contains(all.warnings, warning) {
				all.warnings = append(all.warnings, warning)
			}
		}
	}
	all.totals = result.MergeStats(totals...)
	return all
}

// groupBy splits items by key, in the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

func mergeSeries(series []result.Series) result.Stats {
	stats := make([]result.Stats, len(series))
	for i, s := range series {
		stats[i] = s.Stats
	}
	return result.MergeStats(stats...)
}
