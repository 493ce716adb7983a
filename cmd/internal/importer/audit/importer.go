// Package audit turns the events of an audit log into a profile that sends the same
// traffic to generated objects. Its memory does not grow with the log.
package audit

import (
	"cmp"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer"
	"github.com/cpload/kubectl-cpload/cmd/internal/importer/auditlog"
	"github.com/cpload/kubectl-cpload/profiles"
)

// The most of each that are told apart.
const (
	maxClients     = 5_000
	maxKinds       = 1_000
	maxShapes      = 50_000
	maxWatchShapes = 5_000
	maxSenders     = 20_000 // remembered, to spare matching each one's name again
	maxText        = 256
)

// Options say what to keep of a log.
type Options struct {
	// Top is the most groups to keep, at least 1.
	Top int
	// Since and Until bound the time at which a request arrived, unless zero. Until is exclusive.
	Since, Until time.Time
	// Users and ExcludeUsers are patterns with * and ?.
	Users, ExcludeUsers    []string
	Anonymize, Impersonate bool
	// Duration is the profile's length. Zero means the log's, up to five minutes.
	Duration time.Duration
}

// Importer gathers events, which may come in any order.
type Importer struct {
	options          Options
	since, until     int64
	include, exclude *regexp.Regexp
	seed             maphash.Seed
	dedup            deduper

	senders             map[[2]string]sender
	clients             map[identity]*client
	kinds               map[schema.GroupResource]*kind
	shapes, watchShapes int
	namespaces          distinctCount
	timeline            timeline
	// logged covers every line about a request that may be kept.
	logged  span
	total   int64
	leftOut map[reason]int64
	// forms and sawRead tell what the log lacks.
	forms   map[auditlog.Form]bool
	sawRead bool
}

// sender is what follows from a user and a user agent.
type sender struct {
	identity identity
	leftOut  reason
}

// client is a candidate for a group.
type client struct {
	identity
	members distinctCount
	// first is the member that sorts first, and groups are that one's.
	first   string
	groups  []string
	lines   map[shape]*line
	arrived bins
}

// line is the requests of one shape from one client.
type line struct {
	shape
	client *client
	n      int64
	// The rest is for watches.
	opened, closed timeSketch
	timed          int64
	timeouts       float64 // seconds, summed
}

// request is what is kept of one until it is counted. It has a line or a reason.
type request struct {
	line     *line
	leftOut  reason
	from, to int64
	timeout  time.Duration
}

// join makes one request of two halves, one of which says when it began and the other when it ended.
func (r request) join(other request) request {
	if other.line == nil {
		return other
	}
	r.from, r.to = max(r.from, other.from), min(r.to, other.to)
	return r
}

// New returns an Importer that has seen nothing.
func New(options Options) *Importer {
	im := &Importer{
		options: options, since: -never, until: never, seed: maphash.MakeSeed(),
		include: globs(options.Users), exclude: globs(options.ExcludeUsers),
		senders: map[[2]string]sender{}, clients: map[identity]*client{}, kinds: map[schema.GroupResource]*kind{},
		leftOut: map[reason]int64{}, forms: map[auditlog.Form]bool{},
	}
	if !options.Since.IsZero() {
		im.since = options.Since.UnixMicro()
	}
	if !options.Until.IsZero() {
		im.until = options.Until.UnixMicro()
	}
	im.dedup.count = im.count
	return im
}

// Add takes one stage of a request. It keeps no reference to e.
func (im *Importer) Add(e *auditlog.Event) {
	im.forms[e.Form] = true
	im.sawRead = im.sawRead || e.Resource != "" && (e.Verb == "get" || e.Verb == "list")
	id := im.requestID(e)
	first := e.Stage == auditlog.RequestReceived
	ended := !first && e.Stage != auditlog.ResponseStarted
	earlier, open := im.dedup.open(id)
	switch {
	case e.ID == "":
		im.count(im.read(e, true))
	case im.dedup.counted(id) || first && open:
	case e.Half && open:
		im.dedup.begin(id, im.read(e, ended).join(earlier))
	case e.Half || !ended:
		im.dedup.begin(id, im.read(e, ended))
	default:
		im.dedup.end(id, im.read(e, true), e.Verb == "watch")
	}
}

// requestID is the same for all stages of a request. A client may choose its audit ID, and so repeat it.
func (im *Importer) requestID(e *auditlog.Event) uint64 {
	key := struct {
		id, verb, uri string
		received      int64
	}{id: e.ID, verb: e.Verb, uri: e.URI}
	if !e.Half {
		key.received = e.Received.UnixMicro()
	}
	return maphash.Comparable(im.seed, key)
}

func (im *Importer) read(e *auditlog.Event, ended bool) request {
	s, timeout, unusable := classify(e)
	r := request{from: cmp.Or(e.Received, e.StageTime).UnixMicro(), timeout: timeout}
	logged := cmp.Or(e.StageTime, e.Received).UnixMicro()
	switch {
	case s.verb != watch:
		r.to = r.from
	case e.Received.IsZero():
		r.from, r.to = -never, logged
	case ended && e.StageTime.IsZero():
		r.to, unusable = r.from, cmp.Or(unusable, untimedWatch)
	case ended:
		r.to = max(logged, r.from)
	case timeout > 0:
		r.to = r.from + timeout.Microseconds()
	default:
		r.to = never
	}
	if r.to < im.since || r.from >= im.until {
		return request{leftOut: outsideWindow}
	}
	from := im.sender(e)
	if why := cmp.Or(from.leftOut, unusable); why != "" {
		return request{leftOut: why}
	}
	if r.line = im.line(from.identity, s, e); r.line == nil {
		return request{leftOut: tooVaried}
	}
	im.logged.cover(min(max(logged, im.since), im.until))
	if e.Stage != auditlog.RequestReceived {
		im.recordNames(r.line, e)
	} else if c := r.line.client; c.members.sketch == nil {
		c.setFirst(e)
	}
	return r
}

func (im *Importer) sender(e *auditlog.Event) sender {
	if known, ok := im.senders[[2]string{e.User, e.UserAgent}]; ok {
		return known
	}
	user, agent := importer.Clip(e.User, maxText), importer.Clip(e.UserAgent, maxText)
	s := sender{identity: identify(user, agent)}
	switch {
	case im.include != nil && !im.include.MatchString(e.User), im.exclude != nil && im.exclude.MatchString(e.User):
		s.leftOut = otherUser
	case user == "system:apiserver":
		s.leftOut = loopback
	case s.identity == identity{agent: "setup", own: true}:
		s.leftOut = ownSetup
	}
	if len(im.senders) >= maxSenders {
		clear(im.senders)
	}
	im.senders[[2]string{user, agent}] = s
	return s
}

// kind returns nil if that would be one more than is told apart.
func (im *Importer) kind(e *auditlog.Event) *kind {
	key := schema.GroupResource{Group: e.Group, Resource: e.Resource}
	if key.Group == "events.k8s.io" && key.Resource == "events" {
		key.Group = "" // two views of the same objects
	}
	if im.kinds[key] == nil {
		key = schema.GroupResource{Group: importer.Clip(key.Group, maxText), Resource: importer.Clip(key.Resource, maxText)}
		if im.kinds[key] == nil && len(im.kinds) < maxKinds {
			im.kinds[key] = newKind(key)
		}
	}
	return im.kinds[key]
}

// line returns nil if that would take one more of something than is told apart.
func (im *Importer) line(id identity, s shape, e *auditlog.Event) *line {
	if s.path == "" {
		if s.kind = im.kind(e); s.kind == nil {
			return nil
		}
		if !s.kind.has(s.subresource) {
			s.subresource = ""
		}
	}
	c := im.clients[id]
	if c == nil && len(im.clients) >= maxClients {
		return nil
	}
	if c == nil {
		c = &client{identity: id, lines: map[shape]*line{}}
		im.clients[id], im.timeline.rows = c, append(im.timeline.rows, &c.arrived)
	}
	if c.lines[s] == nil {
		used, most := &im.shapes, maxShapes
		if s.verb == watch {
			used, most = &im.watchShapes, maxWatchShapes
		}
		if *used >= most {
			return nil
		}
		*used++
		c.lines[s] = &line{shape: s, client: c}
	}
	return c.lines[s]
}

// recordNames records the names in an event, which it may be given any number of times.
func (im *Importer) recordNames(l *line, e *auditlog.Event) {
	if c := l.client; c.members.sketch == nil || e.User < c.first {
		c.setFirst(e)
	}
	l.client.members.add(e.User)
	if e.Failed || l.kind == nil {
		return
	}
	if e.Namespace != "" && e.Resource != "namespaces" {
		im.namespaces.add(e.Namespace)
	}
	// What is only created and deleted comes and goes, and has a pool of its own in a run.
	if e.Name != "" && l.verb != profiles.Create && l.verb != profiles.Delete {
		l.kind.names.add(e.Namespace + "/" + e.Name)
	}
}

func (c *client) setFirst(e *auditlog.Event) {
	const mostGroups = 16
	c.first, c.groups = strings.TrimSpace(importer.Clip(e.User, maxText)), nil
	for _, group := range e.Groups[:min(len(e.Groups), mostGroups)] {
		// The server adds these two itself.
		if group = strings.TrimSpace(importer.Clip(group, maxText)); !slices.Contains([]string{"", "system:authenticated", "system:unauthenticated"}, group) {
			c.groups = append(c.groups, group)
		}
	}
}

func (im *Importer) count(r request) {
	im.total++
	l := r.line
	if l == nil {
		im.leftOut[r.leftOut]++
		return
	}
	switch l.n++; l.verb {
	case page:
	case watch:
		l.opened.add(r.from)
		l.closed.add(r.to)
		if r.timeout > 0 {
			l.timed, l.timeouts = l.timed+1, l.timeouts+r.timeout.Seconds()
		}
	default:
		im.timeline.add(&l.client.arrived, r.from)
	}
}
