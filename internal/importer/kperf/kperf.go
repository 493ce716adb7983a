// Package kperf turns a load profile or a runner group of Azure's kperf into a profile.
//
// Each kperf spec becomes a stage and a group of clients that sends only in it. Reads keep
// their targets, and writes go to generated objects. Every difference gets a note.
package kperf

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cpload/kubectl-cpload/internal/importer"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Bounds on one value, so that an error can name its line and no product overflows.
const (
	maxCount   = 100_000
	maxRate    = 1_000_000
	maxObjects = 1_000_000
	maxRetries = 1_000
	maxSeconds = 30 * 24 * 60 * 60
	maxSpecs   = 2_000
)

// Imported is a converted file.
type Imported struct {
	// Text is the profile, with the notes as comments.
	Text []byte
	// Notes say, one line each, what was left out or works differently.
	Notes []string
}

type converter struct {
	strictyaml.Problems
	runners  int
	profile  profiles.Profile
	sets     []setKey // of profile.Spec.Objects
	setNames importer.Names
	comments importer.Comments
	notes    []string
}

// Import converts a kperf file. Errors call it source, and name the line where there is one.
func Import(source string, data []byte) (*Imported, error) {
	doc, err := strictyaml.Load(source, data)
	if err != nil {
		return nil, err
	}
	if !outlined(doc) {
		return nil, fmt.Errorf("%s is not a kperf file: one has version with spec or specs, or a loadProfile, and no apiVersion or kind", source)
	}
	group, prefix := decode(doc)
	c := &converter{runners: group.Count, setNames: importer.Names{}, comments: importer.Comments{"": {"Imported from kperf."}}}
	c.group(group, prefix)
	foreign, err := sift(source, doc, c.Problems)
	if err != nil {
		return nil, err
	}
	for _, path := range foreign {
		c.note("", path, "left out: an unknown field")
	}
	if len(c.profile.Spec.Clients) == 0 {
		return nil, fmt.Errorf("%s has no request that can carry over:\n%s", source, strings.Join(c.notes, "\n"))
	}
	text, err := importer.Write(&c.profile, c.comments)
	if err != nil {
		return nil, fmt.Errorf("%s is beyond what a profile can hold: %w", source, err)
	}
	return &Imported{Text: text, Notes: c.notes}, nil
}

// note says something of the kperf field at from, both to the user and above the profile's item at.
func (c *converter) note(at, from, format string, args ...any) {
	text := from + ": " + fmt.Sprintf(format, args...)
	c.notes = append(c.notes, text)
	c.comments.Addf(at, "%s", text)
}

func within[T ~int | ~int64 | ~float64](c *converter, path string, value, low, high T) {
	if value < low || value > high {
		number := func(n T) string { return strictyaml.FormatNumber(float64(n)) }
		c.Addf(path, "must be from %s to %s, not %s", number(low), number(high), number(value))
	}
}

func (c *converter) group(g runnerGroup, prefix string) {
	within(c, "count", g.Count, 1, maxCount)
	if g.Count > 1 {
		c.comments.Addf("", "Rates, totals and clients are those of all %d runners together.", g.Count)
	}
	if g.NodeAffinity != "" && g.NodeAffinity != "{}" {
		c.note("", "nodeAffinity", "left out: the load comes from the machine that runs cpload")
	}
	if g.ServiceAccount != "" {
		c.note("", "serviceAccount", "left out: the load is sent as your kubeconfig's user; a group's as: impersonates another")
	}
	if g.OwnerReference != "" {
		c.note("", "ownerReference", "left out: there are no runner pods to own")
	}
	p := g.Profile
	c.profile.Metadata = profiles.Metadata{Name: "kperf", Description: strings.Join(strings.FieldsFunc(p.Description, blank), " ")}
	c.profile.Spec.Drain = 10 * time.Second
	switch {
	case p.Version != 1 && (p.Spec != nil || len(p.Specs) > 0):
		c.Addf(prefix+"version", "must be 1, the only version of kperf's format that this release reads")
	case p.Spec != nil && len(p.Specs) > 0:
		c.Addf(prefix+"specs", "excludes spec, since each kperf release reads only one of them; keep one")
	case p.Spec != nil:
		c.spec(prefix+"spec", "main", *p.Spec, true)
	case len(p.Specs) == 0 || len(p.Specs) > maxSpecs:
		c.Addf(prefix+"specs", "give one spec, or a list of at most %d specs", maxSpecs)
	default:
		for i, s := range p.Specs {
			c.spec(importer.Item(prefix+"specs", i), fmt.Sprintf("spec-%d", i+1), s, i == len(p.Specs)-1)
		}
	}
	if len(c.profile.Spec.Stages) == 1 && len(c.profile.Spec.Clients) == 1 {
		c.profile.Spec.Clients[0].Stages = nil
	}
}

func blank(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

// traffic finds a spec's traffic, and its path, in either of the places where kperf has had it.
func (c *converter) traffic(path string, s spec) (Traffic, string) {
	t := s.Traffic
	if mode := keyword(s.Mode); mode != "" && mode != "weighted-random" {
		c.Addf(path+".mode", "%s cannot be imported, only weighted-random; import the audit log that it replays instead", strictyaml.Quote(s.Mode))
	}
	if s.ModeConfig != nil {
		if t.Rate != 0 || t.Total != 0 || t.Duration != 0 || len(t.Requests) > 0 {
			c.Addf(path+".modeConfig", "excludes a rate, total, duration or requests beside it; move them into it")
		}
		t, path = *s.ModeConfig, path+".modeConfig"
	}
	within(c, path+".rate", t.Rate, 0, maxRate)
	within(c, path+".total", t.Total, 0, math.MaxInt32)
	within(c, path+".duration", t.Duration, 0, maxSeconds)
	if t.Total == 0 && t.Duration == 0 {
		c.Addf(path+".total", "give a total, or a duration in seconds")
	}
	return t, path
}

func (c *converter) spec(path, name string, s spec, last bool) {
	within(c, path+".conns", s.Conns, 1, maxCount)
	within(c, path+".client", s.Client, 0, maxCount)
	within(c, path+".maxRetries", max(s.MaxRetries, 0), 0, maxRetries)
	contentType, err := strictyaml.ParseEnum(s.ContentType, []profiles.ContentType{profiles.JSON, profiles.Protobuf})
	if err != nil {
		c.Addf(path+".contentType", "%v", err)
	}
	// kperf's workers take its connections in turn, so any beyond their number stay unused.
	workers := cmp.Or(s.Client, s.Conns)
	g := profiles.Group{
		Name: name, Count: min(s.Conns, workers) * c.runners, QPS: -1, Stages: []string{name},
		Retries: max(s.MaxRetries, 0), ContentType: contentType, Gzip: true, HTTP2: !s.DisableHTTP2,
	}
	t, inner := c.traffic(path, s)
	kept := c.mix(inner+".requests", t.Requests, &g)
	if len(c.Problems) > 0 {
		return
	}

	out := &c.profile.Spec
	at := importer.Item("spec.clients", len(out.Clients))
	if kept == 0 {
		at = ""
	}
	length := float64(t.Duration)
	if t.Total > 0 {
		g.Total = max(1, int(math.Round(float64(t.Total)*float64(c.runners)*kept)))
		if t.Duration > 0 {
			c.note(at, inner+".duration", "left out: kperf too ignores it beside a total")
		}
	}
	switch {
	case t.Rate > 0:
		g.Rate, g.Arrivals = profiles.Rate(tidy(t.Rate*float64(c.runners)*kept)), profiles.Uniform
		if t.Total > 0 {
			length = float64(t.Total) / t.Rate
		}
		if t.Total > 0 && kept > 0 {
			length = max(length, float64(g.Total)/float64(g.Rate)) // the total may have been rounded up
		}
		if length > maxSeconds {
			c.Addf(inner+".total", "takes over 30 days at this rate; lower it, or raise the rate")
		}
		if kept > 0 {
			c.note(at, path+".client", "no cap of %d in flight, since this is an open loop", workers*c.runners)
		}
	case kept == 0 && t.Total > 0:
		return // it has neither requests nor a length
	default:
		g.Concurrency = workers * c.runners
		if t.Total > 0 {
			length = c.allowance(at, inner, g, last)
		}
	}
	out.Stages = append(out.Stages, profiles.Stage{Name: name, Duration: wholeMilliseconds(length), Measure: true, Scale: 1})
	if kept > 0 {
		out.Clients = append(out.Clients, g)
	}
}

// allowance is the seconds that a total without a rate gets. It is generous only
// where the run ends with that total, which takes every earlier group to have one.
func (c *converter) allowance(at, path string, g profiles.Group, last bool) float64 {
	rounds := math.Ceil(float64(g.Total) / float64(g.Concurrency))
	if last && !slices.ContainsFunc(c.profile.Spec.Clients, func(earlier profiles.Group) bool { return earlier.Total == 0 }) {
		length := min(max(rounds, 600), 24*60*60)
		c.comments.Addf(at, "The run ends with the total; the stage's duration is only a limit.")
		return length
	}
	length := min(max(math.Ceil(rounds/10), 10), 24*60*60)
	c.note(at, path+".total", "this stage cannot end with its total, so it gets %s: it idles if it is done sooner, "+
		"and sends fewer if not; adjust its duration", strictyaml.FormatDuration(wholeMilliseconds(length)))
	return length
}

// wholeMilliseconds rounds up, so that a stage has room for its total's last request.
func wholeMilliseconds(length float64) time.Duration {
	return time.Duration(max(1, math.Ceil(tidy(length*1000)))) * time.Millisecond
}

// tidy removes the noise of binary fractions, as in 0.30000000000000004.
func tidy(f float64) float64 { return math.Round(f*1e9) / 1e9 }
