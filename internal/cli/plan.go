package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/profiles"
)

// describe is the plan, as a confirmation or a dry run shows it.
func (s *setup) describe() string {
	var text strings.Builder
	row := func(label string, values ...string) {
		for _, value := range values {
			fmt.Fprintf(&text, "%-9s %s\n", label, report.Text(value))
			label = ""
		}
	}
	plan := s.plan
	if s.label != "" {
		row("Set-up", s.label)
	}
	if s.cluster == nil {
		row("Target", "the bundled core")
		if s.core.Storage.External() {
			row("Etcd", strings.Join(s.core.Storage.Endpoints, ", "), "keys go under /cpload/"+s.core.Storage.Name+"/, and are removed at the end")
		}
	} else {
		row("Context", cmp.Or(s.cluster.context, "(none)"))
		row("Server", plan.Server+" ("+plan.ServerVersion+")")
	}
	row("Identity", s.identities()...)
	length := s.profile.Duration().String()
	switch {
	case s.mostRuns > 0:
		length += fmt.Sprintf(", up to %d times", s.mostRuns)
	case s.flags.repeat > 1:
		length += fmt.Sprintf(", %d times", s.flags.repeat)
	}
	row("Profile", s.profile.Metadata.Name+", for "+length)
	if shard := s.flags.shard; shard != nil {
		row("Shard", fmt.Sprintf("%d/%d, starting at %s; what follows is all the shards together", shard.Index, shard.Count, shard.StartAt.UTC().Format(time.RFC3339)))
	}
	row("Peak", s.peak())
	s.describeWorkers(row)
	row("Acts as", s.behaviours()...)
	row("Creates", s.creates()...)
	for _, set := range plan.Sets {
		if set.Existing {
			row("Reads", "the existing "+set.Resource)
		}
	}
	writtenBytes := s.writtenBytes()
	if plan.StoredBytes > 0 {
		written := "about " + byteSize(writtenBytes) + " written"
		if plan.UnboundedWrites {
			written += ", plus all that the server takes from clients with no QPS limit"
		}
		row("Storage", "up to about "+byteSize(plan.StoredBytes)+" stored; "+written)
	}
	if (s.cluster != nil || s.core.Storage.External()) && (writtenBytes > heavyWrites || plan.UnboundedWrites) {
		row("Warning", quotaWarning)
	}
	for _, note := range plan.Notes {
		row("Warning", note.Message)
	}
	return text.String()
}

// heavyWrites is a quarter of etcd's default quota.
const heavyWrites = 512 << 20

const quotaWarning = "etcd keeps every write until it compacts, and its usual quota is 2 GiB; past that it refuses all writes"

func (s *setup) writtenBytes() int64 {
	return s.plan.WrittenBytes * int64(cmp.Or(s.mostRuns, s.flags.repeat))
}

func (s *setup) identities() []string {
	all := []string{cmp.Or(s.plan.User, "(the server does not say)")}
	for _, group := range s.profile.Spec.Clients {
		switch {
		case group.As != nil:
			line := fmt.Sprintf("clients %q impersonate %s", group.Name, group.As.User)
			if len(group.As.Groups) > 0 {
				line += ", in " + strings.Join(group.As.Groups, ", ")
			}
			all = append(all, line)
		case group.Context != "":
			all = append(all, fmt.Sprintf("clients %q use the context %s", group.Name, group.Context))
		}
	}
	return all
}

func (s *setup) peak() string {
	var parts []string
	if rate := s.plan.PeakRate; rate > 0 {
		parts = append(parts, strconv.FormatFloat(math.Round(rate*100)/100, 'f', -1, 64)+" requests/s")
	}
	if rate := math.Round(s.plan.UpkeepRate); rate > 0 {
		parts = append(parts, fmt.Sprintf("%.0f/s of pool upkeep", rate))
	}
	if s.plan.PeakConcurrency > 0 {
		loop := fmt.Sprintf("%d in flight", s.plan.PeakConcurrency)
		if slices.ContainsFunc(s.profile.Spec.Clients, func(g profiles.Group) bool { return g.Concurrency > 0 && g.QPS < 0 }) {
			loop += " as fast as the server answers"
		}
		parts = append(parts, loop)
	}
	if s.plan.Watches > 0 {
		parts = append(parts, plural(s.plan.Watches, "watch", "watches"))
	}
	if len(s.plan.Behaviours) > 0 {
		parts = append(parts, "any requests that behaviours make in answer to events")
	}
	return strings.Join(parts, ", ") + ", from " + plural(s.plan.Clients, "client", "clients")
}

func (s *setup) behaviours() []string {
	var lines []string
	for _, b := range s.plan.Behaviours {
		line := fmt.Sprintf("%s, in clients %q", b.Kind, b.Clients)
		if b.Watches > 0 {
			line += ", with " + plural(b.Watches, "watch", "watches")
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *setup) creates() []string {
	var lines []string
	if s.plan.Namespaces > 0 {
		lines = append(lines, plural(s.plan.Namespaces, "namespace", "namespaces"))
	}
	for _, set := range s.plan.Sets {
		if set.Existing {
			continue
		}
		line := fmt.Sprintf("%d %s", set.Count, set.Resource)
		if set.Pool > 0 {
			line += fmt.Sprintf(", and a pool of up to %d", set.Pool)
		}
		if set.ClusterScoped {
			line += " (cluster-scoped)"
		} else if s.options.Namespace != "" {
			line += ", in the namespace " + s.options.Namespace
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return []string{"nothing"}
	}
	return append(lines, "all labelled cpload/run-id, and deleted at the end")
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

func byteSize(n int64) string {
	size, units := float64(n)/1024, []string{"KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}
