package runner

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/profiles"
)

// String is the plan, as a confirmation or a dry run shows it.
func (p *Plan) String() string {
	var text strings.Builder
	row := func(label string, values ...string) {
		for _, value := range values {
			fmt.Fprintf(&text, "%-9s %s\n", label, safetext.Line(value))
			label = ""
		}
	}
	plan := p.checked
	row("Warning", p.flood()...)
	if p.setup.Label != "" {
		row("Set-up", p.setup.Label)
	}
	if p.server.inProcess() {
		row("Target", "the bundled core")
		row("Etcd", p.server.Storage...)
	} else {
		row("Context", cmp.Or(p.server.About.Context, "(none)"))
		row("Server", plan.Server+" ("+plan.ServerVersion+")")
	}
	row("Replicas", plan.Endpoints...)
	row("Identity", p.identities()...)
	length := p.checked.Profile.Duration().String()
	switch {
	case p.atMost:
		length += fmt.Sprintf(", up to %d times", p.runs)
	case p.runs > 1:
		length += fmt.Sprintf(", %d times", p.runs)
	}
	row("Profile", p.checked.Profile.Metadata.Name+", for "+length)
	row("Pairs", p.pairs...)
	if shard := p.setup.Load.Shard; shard != nil {
		row("Shard", fmt.Sprintf("%d/%d, starting at %s; what follows is all the shards together", shard.Index, shard.Count, shard.StartAt.UTC().Format(time.RFC3339)))
	}
	row("Subject", p.describeSubject()...)
	row("Peak", p.peak())
	p.describeForecast(row)
	p.describeWorkers(row)
	row("Acts as", p.behaviours()...)
	row("Creates", p.creates()...)
	row("Reads", p.reads()...)
	if id := p.setup.Load.Reuse; id != "" {
		row("Reuses", "the objects that run "+id+" kept, which stay, with whatever this run writes to them")
	}
	writtenBytes := p.writtenBytes()
	if plan.StoredBytes > 0 {
		written := "about " + figure.Size(writtenBytes) + " written"
		if plan.UnboundedWrites {
			written += ", plus all that the server takes from clients with no QPS limit"
		}
		row("Storage", "up to about "+figure.Size(plan.StoredBytes)+" stored; "+written)
	}
	if p.Reaches() != "" && (writtenBytes > heavyWrites || plan.UnboundedWrites) {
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

func (p *Plan) writtenBytes() int64 {
	return p.checked.WrittenBytes * int64(p.runs)
}

func (p *Plan) identities() []string {
	all := []string{cmp.Or(p.checked.User, "(the server does not say)")}
	for _, group := range p.checked.Profile.Spec.Clients {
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

func (p *Plan) peak() string {
	var parts []string
	if rate := p.checked.PeakRate; rate > 0 {
		parts = append(parts, strconv.FormatFloat(math.Round(rate*100)/100, 'f', -1, 64)+" requests/s")
	}
	if rate := math.Round(p.checked.UpkeepRate); rate > 0 {
		parts = append(parts, fmt.Sprintf("%.0f/s of pool upkeep", rate))
	}
	if p.checked.PeakConcurrency > 0 {
		loop := fmt.Sprintf("%d in flight", p.checked.PeakConcurrency)
		if slices.ContainsFunc(p.checked.Profile.Spec.Clients, func(g profiles.Group) bool { return g.Concurrency > 0 && g.QPS < 0 }) {
			loop += " as fast as the server answers"
		}
		parts = append(parts, loop)
	}
	if p.checked.Watches > 0 {
		parts = append(parts, figure.Counted(p.checked.Watches, "watch"))
	}
	if len(p.checked.Behaviours) > 0 {
		parts = append(parts, "any requests that behaviours make in answer to events")
	}
	return strings.Join(parts, ", ") + ", from " + figure.Counted(p.checked.Clients, "client")
}

func (p *Plan) behaviours() []string {
	var lines []string
	for _, b := range p.checked.Behaviours {
		line := fmt.Sprintf("%s, in clients %q", b.Kind, b.Clients)
		if b.Watches > 0 {
			line += ", with " + figure.Counted(b.Watches, "watch")
		}
		lines = append(lines, line)
	}
	return lines
}

func (p *Plan) creates() []string {
	var lines []string
	reused := p.setup.Load.Reuse != ""
	if p.checked.Namespaces > 0 && !reused {
		lines = append(lines, figure.Counted(p.checked.Namespaces, "namespace"))
	}
	for _, set := range p.checked.Sets {
		if set.Existing || reused && set.Pool == 0 {
			continue
		}
		line := fmt.Sprintf("%d %s", set.Count, set.Resource)
		if reused || set.Count == 0 && set.Pool > 0 {
			line = fmt.Sprintf("a pool of up to %d %s", set.Pool, set.Resource)
		} else if set.Pool > 0 {
			line += fmt.Sprintf(", and a pool of up to %d", set.Pool)
		}
		if set.Held > 0 {
			line += fmt.Sprintf(", and up to %d more while they are awaited", set.Held)
		}
		if set.ClusterScoped {
			line += " (cluster-scoped)"
		} else if p.setup.Load.Namespace != "" {
			line += ", in the namespace " + p.setup.Load.Namespace
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return []string{"nothing"}
	}
	if p.setup.Load.Keep {
		return append(lines, "all labelled cpload/run-id, and kept, but for the pools, until cleanup --run-id")
	}
	return append(lines, "all labelled cpload/run-id, and deleted at the end")
}

// describeWorkers adds the workers to the plan.
func (p *Plan) describeWorkers(row func(label string, values ...string)) {
	f := p.fleet
	if f == nil {
		return
	}
	where, home := "the target cluster", "a namespace made for the run"
	if p.setup.Workers.Cluster != nil {
		where = fmt.Sprintf("the context %s (%s)", p.setup.Workers.Cluster.About.Context, f.RunnerServer)
	}
	if p.setup.Load.Namespace != "" {
		home = "the namespace " + p.setup.Load.Namespace
	}
	row("Workers",
		fmt.Sprintf("%s of %s, each with %s CPU and %s of memory", figure.Counted(f.Count, "pod"), f.Image, &f.CPU, &f.Memory),
		fmt.Sprintf("as a Job in %s, in %s", where, home),
		"they send the load as a service account with only the rights that the profile needs")
	for _, rule := range p.clusterWideRules() {
		row("", "cluster-wide, it may "+strings.Join(rule.Verbs, ", ")+" "+slices.Concat(rule.Resources, rule.NonResourceURLs)[0])
	}
	if address, err := url.Parse(p.checked.Server); err == nil && p.setup.Workers.Cluster != nil {
		if ip, _ := netip.ParseAddr(address.Hostname()); ip.IsLoopback() || address.Hostname() == "localhost" {
			row("Warning", "the target's address is a loopback one, which pods in another cluster are unlikely to reach")
		}
	}
}

func (p *Plan) clusterWideRules() []rbacv1.PolicyRule {
	session, err := p.checked.NewHost(p.fleet.Count)
	if err != nil {
		return nil // the run fails on the same, before it grants anything
	}
	defer session.Abandon()
	if grants := session.ShardRights(); len(grants) > 0 && grants[0].Namespace == "" {
		return grants[0].Rules
	}
	return nil
}

// Together returns what to know of plans that run one after another, beyond what each says.
func Together(plans []*Plan) (warnings []string) {
	for _, same := range fold.By(plans, (*Plan).Reaches) {
		var written int64
		for _, p := range same {
			written += p.writtenBytes()
		}
		if server := same[0].Reaches(); server != "" && len(same) > 1 && written > heavyWrites {
			warnings = append(warnings, fmt.Sprintf("together these write about %s to %s; %s", figure.Size(written), server, quotaWarning))
		}
	}
	return warnings
}

// reads names, once each, what the load reads beyond its own objects.
func (p *Plan) reads() (reads []string) {
	add := func(what string) {
		if !slices.Contains(reads, what) {
			reads = append(reads, what)
		}
	}
	for _, set := range p.checked.Sets {
		if set.Existing {
			add("the existing " + set.Resource)
		}
	}
	for _, group := range p.checked.Profile.Spec.Clients {
		for _, r := range group.Requests {
			if r.Path != "" {
				add(r.Path)
			}
		}
	}
	return reads
}
