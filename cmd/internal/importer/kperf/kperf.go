package kperf

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"github.com/cpload/kubectl-cpload/internal/filekind"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/profiles"
	"github.com/cpload/kubectl-cpload/profiles/compose"
)

// Bounds on one value, so that an error can name its line and no product overflows.
const (
	maxCount   = 100_000
	maxRate    = 1_000_000
	maxObjects = 1_000_000
	maxRetries = 1_000
	maxSeconds = 30 * 24 * 60 * 60
	maxSpecs   = 2_000
	maxSets    = 2_000
)

const maxUnknownNamed = 100

// Imported is a converted file.
type Imported struct {
	// Text is the profile, with the notes as comments.
	Text []byte
	// Notes say, one line each, what was left out or works differently.
	Notes []string
}

type converter struct {
	strictyaml.Problems
	runners int
	// pool is the first spec's connections, on which kperf sends every spec.
	pool     *connections
	profile  profiles.Profile
	sets     []setKey // of profile.Spec.Objects
	setNames traffic.Names
	comments compose.Comments
	notes    []string
}

// Import converts a kperf file. Errors call it source, and name the line where there is one.
func Import(source string, data []byte) (*Imported, error) {
	doc, err := strictyaml.Load(source, data)
	if err == nil && !isKperf(doc) {
		err = fmt.Errorf("%s is not a kperf file: one has version with spec or specs, or a loadProfile, and no apiVersion or kind", source)
	}
	if err != nil {
		return nil, filekind.Explain(err, source, data, filekind.Kperf)
	}
	group, prefix, unknown := decode(doc)
	c := &converter{runners: group.Count, setNames: traffic.Names{}, comments: compose.Comments{"": {"Imported from kperf."}}}
	c.group(group, prefix)
	if err := doc.Err(c.Problems); err != nil {
		return nil, err
	}
	for _, path := range unknown[:min(len(unknown), maxUnknownNamed)] {
		c.note("", path, "left out: an unknown field")
	}
	if more := len(unknown) - maxUnknownNamed; more > 0 {
		c.note("", english.Plural(more, "more unknown field", ""), "left out")
	}
	if len(c.profile.Spec.Clients) == 0 {
		return nil, fmt.Errorf("%s has no request that can carry over:\n%s", source, strings.Join(c.notes, "\n"))
	}
	text, err := compose.Write(&c.profile, c.comments)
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
			c.spec(compose.Item(prefix+"specs", i), fmt.Sprintf("spec-%d", i+1), s, i == len(p.Specs)-1)
		}
	}
	if len(c.profile.Spec.Stages) == 1 && len(c.profile.Spec.Clients) == 1 {
		c.profile.Spec.Clients[0].Stages = nil
	}
}

func blank(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
