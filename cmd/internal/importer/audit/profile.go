package audit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer"
	"github.com/cpload/kubectl-cpload/internal/figure"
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
var ErrNothing = errors.New("the log holds no request that a profile can send")

// Result is a profile and an account of it.
type Result struct {
	// Text is the profile, as commented YAML.
	Text []byte
	// Summary says, in lines, what the profile stands for and what it does not. It is set with an error too.
	Summary []string
	// Warnings say what the log itself lacks.
	Warnings []string
}

// Finish ends the import.
func (im *Importer) Finish() (Result, error) {
	im.dedup.flush(im.dedup.old)
	im.dedup.flush(im.dedup.young)
	// The load lasts from the first request to the last, unless the log is mostly of watches.
	if t := &im.timeline; im.logged.any && (!t.any || t.length() < im.logged.length()/2) {
		t.widen(im.logged.from)
		t.widen(im.logged.to)
	}
	im.timeline.widen(im.timeline.from)
	im.timeline.widen(im.timeline.from + second)

	groups := im.busiestGroups()
	result := Result{Summary: im.summary(groups), Warnings: im.warnings()}
	if len(groups) == 0 {
		return result, ErrNothing
	}
	w := writer{Importer: im, comments: compose.Comments{}, sets: map[*kind]string{}, groupNames: importer.Names{"setup": true}}
	w.spec.Drain = 10 * time.Second
	w.spec.Namespaces = min(max(im.namespaces.count(), 1), maxNamespaces)
	if seen := im.namespaces.count(); seen > maxNamespaces {
		w.notes = append(w.notes, fmt.Sprintf("The log's namespaces, about %s, are cut to %d.", humanize.Comma(int64(seen)), maxNamespaces))
	}
	w.addStages(im.fitStages(groups))
	w.mergeWatchedOnly(groups)
	w.addSets(groups)
	w.addGroups(groups)
	result.Summary = append(result.Summary, w.notes...)
	w.comments[""] = append([]string{"Made by kubectl cpload import audit. It works only on objects that it generates."}, result.Summary...)
	for _, warning := range result.Warnings {
		w.comments.Addf("", "Warning: %s.", warning)
	}
	var err error
	result.Text, err = compose.Write(&profiles.Profile{Metadata: profiles.Metadata{Name: "from-audit"}, Spec: w.spec}, w.comments)
	return result, err
}

// writer builds the profile.
type writer struct {
	*Importer
	spec       profiles.Spec
	comments   compose.Comments
	notes      []string
	sets       map[*kind]string
	groupNames importer.Names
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
		var kept []openWatches
		for _, l := range g.watches {
			if l.kind.standIn && !requested[l.kind] {
				merged[l.kind], l.kind, l.open = true, w.watchedOnly, math.Round(l.open)
			}
			if at := slices.IndexFunc(kept, func(k openWatches) bool { return k.shape == l.shape }); at >= 0 {
				into := &kept[at]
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
			if l.verb == profiles.Update || l.verb == profiles.Patch || l.verb == profiles.Apply {
				writes[l.kind] += peak * g.rate * float64(l.n) / float64(g.sent)
			}
			if g.pages[l] > 0 {
				listed := (float64(g.pages[l])/float64(l.n) + 0.5) * float64(l.limit)
				if !l.allNamespaces {
					listed *= float64(w.spec.Namespaces)
				}
				paged[l.kind] = max(paged[l.kind], listed)
			}
		}
		for _, l := range g.watches {
			use(l.kind)
		}
	}
	if len(kinds) == 0 {
		return
	}
	most := min(maxObjects, maxAllObjects/len(kinds)/100*100)
	w.comments.Addf("spec.objects", "A count is the names seen in the log, or what the pages of its lists imply; at least %d and one second "+
		"of writes, and at most %s. A log does not show objects that nobody named, nor sizes: each size is a guess.", minObjects, humanize.Comma(int64(most)))
	names, standIns, asTheyAre := importer.Names{}, w.watchedOnlyKinds, 0
	for i, k := range kinds {
		set := profiles.ObjectSet{Name: slug(k.Resource), Resource: k.String(), Size: k.size()}
		set.Count = nearest(min(max(float64(k.names.count()), paged[k], writes[k], minObjects), float64(most)))
		at := compose.Item("spec.objects", i)
		switch {
		case !k.standIn:
			asTheyAre++
		case k == w.watchedOnly:
			set.Resource = "configmaps"
			w.comments.Addf(at, "Stands in for what is only watched: %s.", english.Plural(w.watchedOnlyKinds, "kind", ""))
		default:
			standIns++
			source := k.String()
			if w.options.Anonymize && !k.builtIn() {
				set.Name, source = "custom", "a custom kind"
			}
			set.Resource = "configmaps"
			w.comments.Addf(at, "Stands in for %s.", source)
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
		members += float64(g.members.count())
		for _, l := range g.watches {
			watches, narrowed = watches+l.open, narrowed || l.selectivity != everything
		}
		narrowed = narrowed || slices.ContainsFunc(g.requests, func(l *line) bool { return l.selectivity != everything })
	}
	w.comments.Addf("spec.clients", "A weight is a number of requests in the log.")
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
	name, about := g.name(), fmt.Sprintf("User %q, agent %q: ", g.user, g.agent)
	switch {
	case w.options.Anonymize:
		name, about = fmt.Sprint("group-", rank), ""
	case g.own:
		about = "A group of kubectl cpload: "
	}
	out := profiles.Group{Name: w.groupNames.Take(name), Count: max(nearest(float64(g.members.count())*share), 1), QPS: -1, Gzip: true, HTTP2: true}
	if w.options.Impersonate && g.first != "" {
		out.As = &profiles.Identity{User: g.first, Groups: g.groups}
	}
	rest := out
	out.Rate = profiles.Rate(figure.Round(g.rate, 3))
	for _, l := range g.requests {
		r := profiles.Request{
			Verb: l.verb, Objects: w.sets[l.kind], Path: l.path, Weight: float64(l.n),
			Read: l.read, Limit: int(l.limit), Subresource: l.subresource, DryRun: l.dryRun,
		}
		if l.verb == profiles.List {
			r.Selection = l.selection()
		}
		if l.verb == profiles.List && l.limit > 0 {
			r.Pages = 1 + nearest(float64(g.pages[l])/float64(l.n))
		}
		if l.verb == profiles.DeleteCollection {
			at := compose.Item(compose.Item("spec.clients", len(w.spec.Clients))+".requests", len(out.Requests))
			w.comments.Addf(at, "The log does not say how many objects each deleted. The limit sets that.")
		}
		out.Requests = append(out.Requests, r)
	}
	out.Stages = w.activeStages(g)
	for _, l := range g.watches {
		open := max(nearest(l.open*share), 1)
		each := nearest(float64(open) / float64(out.Count))
		standing := profiles.Watch{Objects: w.sets[l.kind], Count: each, Bookmarks: l.bookmarks, Selection: l.selection()}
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
	about += humanize.Comma(g.covered) + " of the log's requests."
	if len(out.Requests)+len(out.Watches) > 0 {
		w.appendGroup(out, about)
		rest.Name, about = w.groupNames.Take(importer.Clip(out.Name, importer.MaxName-len("-watches"))+"-watches"), "The watches of the group above that do not divide evenly among its clients."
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
