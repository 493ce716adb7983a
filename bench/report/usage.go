package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
)

// A terminal shows this many rows of each table, so that all fit one screen.
const mostCallers, mostRequests, mostResources, mostLevels = 5, 6, 5, 3

func usagePage(u *bench.Usage) *page.Page {
	p := &page.Page{Kind: "top", Title: "Who loads the control plane", Verdict: usageVerdict(u), Short: true}
	if t := u.Target; t != nil {
		p.Subtitle = join(", ", t.Context, t.Server, t.Version)
		p.Field("Target", plain.Of(p.Subtitle))
	}
	seen := "an audit log"
	if u.Target != nil {
		seen = figure.Counted(max(len(u.Endpoints), 1), "replica")
	}
	p.Field("Seen", plain.Of(join(", ", fmt.Sprintf("%s of %s from %s", figure.Seconds(u.Seconds), seen, u.StartedAt.UTC().Format(time.RFC3339)),
		when(u.CPUs != nil, "using "+known(u.CPUs, figure.ThreeDigits)+" CPUs"), when(u.MemoryBytes != nil, known(u.MemoryBytes, figure.Size)))))
	add := func(title, aside string, whole page.Table, most int) {
		first := page.Table{Columns: whole.Columns, Rows: whole.Rows[:min(len(whole.Rows), most)]}
		cut := len(whole.Rows) > most
		p.Add(page.Section{Title: title, Aside: join("; ", aside, when(cut, fmt.Sprintf("%d of %d", most, len(whole.Rows)))), Table: first},
			when(cut, page.Section{Title: "All " + strings.ToLower(title), Rank: page.Appendix, Table: whole}))
	}
	from := "by seats, in " + figure.Counted(u.Samples, "sample") + "; bytes are estimated"
	if u.AuditSeconds > 0 {
		from = "in " + figure.Seconds(u.AuditSeconds) + " of the audit log; seats are estimated from times"
	}
	add("Callers", from, callerTable(u.Callers), mostCallers)
	add("Requests", "by the time that they took", requestUsageTable(u.Requests), mostRequests)
	add("Resources", "against the size that Kubernetes supports", resourceTable(u.Resources), mostResources)
	add("Priority levels", "", levelUsageTable(u.PriorityLevels), mostLevels)
	p.Add(diagnosis([]result.Run{{Findings: u.Findings}}), warnings(u.Warnings))
	return p
}

func sizeRate(bytes float64) string { return figure.Size(bytes) + "/s" }

func shareOfOne(share float64) string { return figure.Percent(100 * share) }

func mostlyAsks(c bench.Caller) string {
	if len(c.Asks) == 0 {
		return ""
	}
	return join(" ", c.Asks[0].Verb, c.Asks[0].Resource, when(c.Asks[0].AllNamespaces, "-A"))
}

func callerTable(callers []bench.Caller) page.Table {
	table := page.NewTable(page.Names("user", "agent", "mostly"), page.Figures("share", "seats", "queued", "rate", "bytes"))
	for _, c := range callers {
		table.Add(cells(c.User, figure.Some(c.Agents, 1), mostlyAsks(c), shareOfOne(c.SeatShare), figure.ThreeDigits(c.Seats),
			when(c.Queued > 0, figure.ThreeDigits(c.Queued)), known(c.PerSecond, figure.Rate), known(c.BytesPerSecond, sizeRate)))
	}
	table.DropEmpty("agent", "queued", "rate", "bytes")
	return table
}

func requestUsageTable(requests []bench.RequestUsage) page.Table {
	table := page.NewTable(page.Names("verb", "resource"), page.Figures("rate", "bytes", "mean", "rejected", "failed"))
	for _, r := range requests {
		table.Add(cells(r.Verb, r.Resource, figure.Rate(r.PerSecond), known(r.BytesPerSecond, sizeRate), known(r.MeanMs, figure.Millis)),
			[]cell{when(r.Rejected > 0, caution).Of(figure.Count(r.Rejected)), plain.Of(figure.Count(r.Failed))})
	}
	table.DropEmpty("bytes")
	return table
}

func resourceTable(resources []bench.ResourceUsage) page.Table {
	table := page.NewTable(page.Names("resource"), page.Figures("objects", "size", "of limit", "watchers", "events"))
	for _, r := range resources {
		table.Add(cells(r.Resource, known(r.Objects, figure.Count), known(r.Bytes, figure.Size), known(r.LimitShare, shareOfOne),
			known(r.Watchers, figure.Count), known(r.EventsPerSecond, figure.Rate)))
	}
	table.DropEmpty("objects", "size", "of limit", "watchers", "events")
	return table
}

func levelUsageTable(levels []bench.LevelUsage) page.Table {
	table := page.NewTable(page.Names("level"), page.Figures("rate", "seats", "in use", "mean wait", "rejected"))
	for _, l := range levels {
		table.Add(cells(l.Name, figure.Rate(l.PerSecond), known(l.SeatLimit, figure.Count), known(l.SeatUtilization, shareOfOne),
			figure.Millis(l.MeanWaitMs)), []cell{when(l.Rejected > 0, caution).Of(figure.Count(l.Rejected))})
	}
	return table
}

// usageVerdict names the costliest caller. It never calls a control plane healthy, since nothing here tested that.
func usageVerdict(u *bench.Usage) page.Verdict {
	var rate float64
	for _, r := range u.Requests {
		rate += r.PerSecond
	}
	who := "The callers are not known."
	switch {
	case len(u.Callers) > 0:
		c := u.Callers[0]
		who = fmt.Sprintf("%s costs the most: %s seats on average, or %s of all%s.",
			c.User, figure.ThreeDigits(c.Seats), shareOfOne(c.SeatShare), when(len(c.Asks) > 0, ", mostly to "+mostlyAsks(c)))
	case u.Samples > 0:
		who = "No request was running in any of " + figure.Counted(u.Samples, "sample") + "."
	}
	return page.Verdict{Word: cmp.Or(when(len(u.Findings) > 0, caution), strong).Of("TOP"), Text: join(" ",
		who, when(len(u.Requests) > 0, "Requests came at "+figure.Rate(rate)+"."), when(len(u.Findings) > 0, figure.Counted(len(u.Findings), "finding")+"."))}
}
