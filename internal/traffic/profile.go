package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
	"github.com/cpload/kubectl-cpload/profiles/compose"
)

const (
	longestByDefault = 5 * time.Minute
	maxNamespaces    = 100
	minObjects       = 10
	maxObjects       = 20_000
	maxAllObjects    = 200_000
)

// ErrNothing means that no request is left to make a profile of.
var ErrNothing = errors.New("no request that a profile can send")

// Options say how to make a profile of a table.
type Options struct {
	// Command follows "import" in the command that makes the profile. Source is a noun for where the table came from, such as "log".
	Command, Source string
	// Top is the most groups to keep, at least 1.
	Top                    int
	Anonymize, Impersonate bool
	// Duration is the profile's length. Zero means the table's, up to five minutes.
	Duration time.Duration
	// Warnings say what the source lacks.
	Warnings []string
	// The rest is for a source that has measured the cluster. Stock is by resource, and Draft adds to it.
	Stock map[string]Stock
	// Namespaces takes the place of the number that the requests named, unless it is 0.
	Namespaces int
	// Notes end the summary.
	Notes []string
}

// Draft is a profile that may still be changed, and an account of it.
type Draft struct {
	Profile  profiles.Profile
	Comments compose.Comments
	// Summary says, in lines, what the profile stands for and what it does not. It is set with ErrNothing too.
	Summary []string
}

// Text is the profile as commented YAML. The error says that it is more than a profile may hold.
func (d *Draft) Text() ([]byte, error) { return compose.Write(&d.Profile, d.Comments) }

// Draft makes a profile that sends the table's traffic to generated objects.
func (t *Table) Draft(options Options) (*Draft, error) {
	t.settle()
	w := writer{
		Table: t, options: options, leftOut: maps.Clone(t.dropped),
		comments: compose.Comments{}, sets: map[*kind]string{}, groupNames: Names{"setup": true},
	}
	for _, r := range t.rows {
		if r.leftOut != "" {
			w.leftOut[r.leftOut] += r.Count
		}
	}
	groups := w.busiestGroups()
	draft := &Draft{Summary: w.summary(groups), Comments: w.comments}
	if len(groups) == 0 {
		return draft, fmt.Errorf("the %s holds %w", options.Source, ErrNothing)
	}
	w.spec.Drain = 10 * time.Second
	w.spec.Namespaces = cmp.Or(options.Namespaces, min(max(w.namespaces.count(), 1), maxNamespaces))
	if seen := w.namespaces.count(); seen > maxNamespaces {
		w.notes = append(w.notes, fmt.Sprintf("The %s's namespaces, about %s, are cut to %d.", options.Source, humanize.Comma(int64(seen)), maxNamespaces))
	}
	w.addStages(w.fitStages(groups))
	w.mergeWatchedOnly(groups)
	w.addSets(groups)
	w.addGroups(groups)
	draft.Summary = slices.Concat(draft.Summary, w.notes, options.Notes)
	w.comments.Addf("", "Made by kubectl cpload import %s. It works only on objects that it generates.", options.Command)
	w.comments[""] = append(w.comments[""], draft.Summary...)
	for _, warning := range options.Warnings {
		w.comments.Addf("", "Warning: %s.", warning)
	}
	draft.Profile = profiles.Profile{Metadata: profiles.Metadata{Name: "from-" + options.Command}, Spec: w.spec}
	return draft, nil
}

// writer builds the profile.
type writer struct {
	*Table
	options    Options
	leftOut    map[Reason]int64
	spec       profiles.Spec
	comments   compose.Comments
	notes      []string
	sets       map[*kind]string
	groupNames Names
	// watchedOnly stands for the stood-in kinds that are only watched, of which there are watchedOnlyKinds.
	watchedOnly      *kind
	watchedOnlyKinds int
}

func (w *writer) addStages(stages []stage) {
	logged := float64(w.timeline.length()) / float64(second)
	length := cmp.Or(w.options.Duration.Seconds(), min(logged, longestByDefault.Seconds()))
	var elapsed float64
	var written time.Duration
	for i, s := range stages {
		elapsed += s.seconds / logged * length
		d := max(roundDuration(elapsed, length)-written, time.Millisecond)
		written += d
		w.spec.Stages = append(w.spec.Stages, profiles.Stage{Name: fmt.Sprint("stage-", i+1), Duration: d, Measure: true, Scale: figure.Round(s.scale, 3)})
	}
	if len(stages) == 1 {
		w.spec.Stages, w.spec.Duration = nil, written
	}
	note := "The requests cover " + roundDuration(logged, logged).String()
	if !w.options.Anonymize {
		note += " from " + time.UnixMicro(w.timeline.from).UTC().Format(time.RFC3339)
	}
	if length != logged {
		note += fmt.Sprintf(". The profile plays that in %s at the same rates, so it sends %g times as many; --duration sets its length", written, figure.Round(length/logged, 3))
	}
	w.notes = append(w.notes, note+".")
}

// roundDuration rounds seconds to a step that suits the whole of which they are a part.
func roundDuration(seconds, whole float64) time.Duration {
	step := min(max(math.Pow(10, math.Floor(math.Log10(whole))-2), 0.001), 1)
	return time.Duration(min(seconds, 1e9) * float64(time.Second)).Round(time.Duration(math.Round(step*1000)) * time.Millisecond)
}

// mergeWatchedOnly merges the watches of stand-ins that no request touches. They get no events, and a controller manager has dozens.
func (w *writer) mergeWatchedOnly(groups []*group) {
	requested, merged := map[*kind]bool{}, map[*kind]bool{}
	for _, g := range groups {
		for _, l := range g.requests {
			requested[l.kind] = true
		}
	}
	w.watchedOnly = newKind(schema.GroupResource{Resource: "only-watched"})
	for _, g := range groups {
		var kept []*line
		for _, l := range g.watches {
			if l.kind.standIn && !requested[l.kind] {
				merged[l.kind], l.kind, l.Resource, l.open = true, w.watchedOnly, "", math.Round(l.open)
			}
			if at := slices.IndexFunc(kept, func(k *line) bool { return k.Form == l.Form }); at >= 0 {
				into := kept[at]
				into.open, into.n, into.timed, into.timeouts = into.open+l.open, into.n+l.n, into.timed+l.timed, into.timeouts+l.timeouts
			} else {
				kept = append(kept, l)
			}
		}
		g.watches = kept
	}
	w.watchedOnlyKinds = len(merged)
}

func (w *writer) addSets(groups []*group) {
	peak := 1.0
	for _, s := range w.spec.Stages {
		peak = max(peak, s.Scale)
	}
	var kinds []*kind
	paged, writes := map[*kind]float64{}, map[*kind]float64{}
	use := func(k *kind) {
		if k != nil && !slices.Contains(kinds, k) {
			kinds = append(kinds, k)
		}
	}
	for _, g := range groups {
		for _, l := range g.requests {
			use(l.kind)
			if l.Verb == profiles.Update || l.Verb == profiles.Patch || l.Verb == profiles.Apply {
				writes[l.kind] += peak * g.rate * float64(l.n) / float64(g.sent)
			}
			if g.pages[l] > 0 {
				listed := (float64(g.pages[l])/float64(l.n) + 0.5) * float64(l.Limit)
				if !l.AllNamespaces {
					listed *= float64(w.spec.Namespaces)
				}
				paged[l.kind] = max(paged[l.kind], listed)
			}
		}
		for _, l := range g.watches {
			use(l.kind)
		}
	}
	kinds = w.addStock(kinds)
	if len(kinds) == 0 {
		return
	}
	most := min(maxObjects, maxAllObjects/len(kinds)/100*100)
	share := w.stockShare(kinds)
	if w.options.Stock == nil {
		w.comments.Addf("spec.objects", "A count is the names seen in the %s, or what the pages of its lists imply; at least %d and one second "+
			"of writes, and at most %s. It does not show objects that nobody named, nor sizes: each size is a guess.",
			w.options.Source, minObjects, humanize.Comma(int64(most)))
	}
	names, standIns, asTheyAre := Names{}, w.watchedOnlyKinds, 0
	for i, k := range kinds {
		set := profiles.ObjectSet{Name: slug(k.Resource), Resource: k.String(), Size: k.size()}
		set.Count = nearest(min(max(float64(k.names.count()), paged[k], writes[k], minObjects), float64(most)))
		at := compose.Item("spec.objects", i)
		switch {
		case !k.standIn:
			asTheyAre++
		case k == w.watchedOnly:
			set.Resource = "configmaps"
			w.comments.Addf(at, "Stands in for what no request names, such as the %s that are only watched.", english.Plural(w.watchedOnlyKinds, "kind", ""))
		default:
			standIns++
			source := k.String()
			if w.options.Anonymize && !kube.BuiltInGroup(k.Group) {
				set.Name, source = "custom", "a custom kind"
			}
			set.Resource = "configmaps"
			w.comments.Addf(at, "Stands in for %s.", source)
		}
		if stock, measured := w.options.Stock[k.String()]; measured {
			set.Count = max(nearest(float64(stock.Objects)*share), min(nearest(writes[k]), most), 1)
			stock.weigh(&set)
		}
		set.Name = names.Take(set.Name)
		w.sets[k], w.spec.Objects = set.Name, append(w.spec.Objects, set)
	}
	if standIns > 0 {
		w.notes = append(w.notes, fmt.Sprintf("ConfigMaps stand in for %d of the %s, since only some kinds are safe to generate. "+
			"A request for the status or the scale of one becomes a plain request.", standIns, english.Plural(standIns+asTheyAre, "kind", "")))
	}
}

func (w *writer) addGroups(groups []*group) {
	var members, watches float64
	narrowed := false
	for _, g := range groups {
		members += float64(max(g.members.count(), 1))
		for _, l := range g.watches {
			watches, narrowed = watches+l.open, narrowed || l.Selectivity != Everything
		}
		narrowed = narrowed || slices.ContainsFunc(g.requests, func(l *line) bool { return l.Selectivity != Everything })
	}
	w.comments.Addf("spec.clients", "A weight is a number of requests in the %s.", w.options.Source)
	if narrowed {
		w.comments.Addf("spec.clients", "Selectors are replaced: one for a single object or node by one that matches nothing, any other by one that matches a tenth.")
	}
	share := min(1, maxMembers/members, maxWatches/watches)
	if share < 1 {
		w.notes = append(w.notes, fmt.Sprintf("Clients and watches are cut to %g%%, to fit in one run. Rates are not.", figure.Round(100*share, 3)))
	}
	for i, g := range groups {
		w.addGroup(g, i+1, share)
	}
}

func (w *writer) addGroup(g *group, rank int, share float64) {
	name, about := g.name(), fmt.Sprintf("User %q, agent %q: ", g.User, g.Agent)
	switch {
	case w.options.Anonymize:
		name, about = fmt.Sprint("group-", rank), ""
	case g.User == "" && !g.Own:
		about = ""
	case g.Own:
		about = "A group of kubectl cpload: "
	}
	out := profiles.Group{Name: w.groupNames.Take(name), Count: max(nearest(float64(g.members.count())*share), 1), QPS: -1, Gzip: true, HTTP2: true}
	if w.options.Impersonate && g.first != "" {
		out.As = &profiles.Identity{User: g.first, Groups: g.groups}
	}
	w.encode(g, &out)
	rest := out
	out.Rate = profiles.Rate(figure.Round(g.rate, 3))
	for _, l := range g.requests {
		r := profiles.Request{
			Verb: l.Verb, Objects: w.sets[l.kind], Path: l.Path, Weight: float64(l.n),
			Read: l.Read, Limit: int(l.Limit), Subresource: l.Subresource, DryRun: l.DryRun,
		}
		if l.Verb == profiles.List {
			r.Selection = l.selection()
		}
		if l.Verb == profiles.List && l.Limit > 0 {
			r.Pages = 1 + nearest(float64(g.pages[l])/float64(l.n))
		}
		if l.Verb == profiles.DeleteCollection {
			at := compose.Item(compose.Item("spec.clients", len(w.spec.Clients))+".requests", len(out.Requests))
			w.comments.Addf(at, "The %s does not say how many objects each deleted. The limit sets that.", w.options.Source)
		}
		out.Requests = append(out.Requests, r)
	}
	out.Stages = w.activeStages(g)
	for _, l := range g.watches {
		open := max(nearest(l.open*share), 1)
		each := nearest(float64(open) / float64(out.Count))
		standing := profiles.Watch{Objects: w.sets[l.kind], Count: each, Bookmarks: l.Bookmarks, Selection: l.selection()}
		if l.timed*2 > l.n {
			standing.Timeout = time.Duration(nearest(min(l.timeouts/float64(l.timed), time.Hour.Seconds()))) * time.Second
		}
		if math.Abs(float64(each*out.Count-open)) <= 0.05*float64(open) {
			out.Watches = append(out.Watches, standing)
		} else {
			standing.Count = open
			rest.Watches = append(rest.Watches, standing)
		}
	}
	about += humanize.Comma(g.covered) + " of the " + w.options.Source + "'s requests."
	if len(out.Requests)+len(out.Watches) > 0 {
		w.appendGroup(out, about)
		rest.Name, about = w.groupNames.Take(Clip(out.Name, MaxName-len("-watches"))+"-watches"), "The watches of the group above that do not divide evenly among its clients."
	}
	if rest.Count = 1; len(rest.Watches) > 0 {
		w.appendGroup(rest, about)
	}
}

// activeStages is nil for a group that sends whenever any does.
func (w *writer) activeStages(g *group) []string {
	var names []string
	restricted := false
	for s, stage := range w.spec.Stages {
		if g.sent > 0 && !g.idle[s] {
			names = append(names, stage.Name)
		} else if stage.Scale > 0 {
			restricted = true
		}
	}
	if !restricted {
		return nil
	}
	return names
}

func (w *writer) appendGroup(g profiles.Group, comment string) {
	w.comments.Addf(compose.Item("spec.clients", len(w.spec.Clients)), "%s", comment)
	w.spec.Clients = append(w.spec.Clients, g)
}
