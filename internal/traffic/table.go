package traffic

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/profiles"
)

// The most of each that are told apart.
const (
	maxClients   = 5_000
	maxKinds     = 1_000
	maxRows      = 50_000
	maxWatchRows = 5_000
	maxText      = 256
)

// Key is what the requests of a row share.
type Key struct {
	Who
	Form
	// Code is the answer's HTTP status.
	Code int
}

// Cost is what some requests took, in all.
type Cost struct {
	// Bytes are those of the answers, as sent.
	Count, Bytes int64
	// Seconds is the time from arrival to answer, of which QueuedSeconds was spent waiting for flow control.
	// SeatSeconds is the rest, multiplied by the seats that each request held.
	Seconds, QueuedSeconds, SeatSeconds float64
}

// Add adds another's.
func (c *Cost) Add(more Cost) {
	c.Count, c.Bytes, c.Seconds = c.Count+more.Count, c.Bytes+more.Bytes, c.Seconds+more.Seconds
	c.QueuedSeconds, c.SeatSeconds = c.QueuedSeconds+more.QueuedSeconds, c.SeatSeconds+more.SeatSeconds
}

// Row is the requests of one form from one sender that got one answer.
type Row struct {
	Key
	Cost
	// Open is how many such watches were open on average, for a source that does not time each.
	Open float64

	client         *client
	leftOut        Reason
	opened, closed timeSketch
	timed          int64
	timeouts       float64 // seconds, summed
}

// client is all that one Who sent.
type client struct {
	Who
	rows    []*Row
	members distinctCount
	// first is the member that sorts first, and groups are that one's.
	first   string
	groups  []string
	arrived bins
}

// Table holds rows, and when their requests arrived.
type Table struct {
	rows       map[Key]*Row
	watchRows  int
	clients    map[Who]*client
	kinds      map[string]*kind
	namespaces distinctCount
	timeline   timeline
	// seen covers every sign of a request that a profile may send.
	seen    span
	dropped map[Reason]int64
}

// NewTable returns an empty one.
func NewTable() *Table {
	return &Table{rows: map[Key]*Row{}, clients: map[Who]*client{}, kinds: map[string]*kind{}, dropped: map[Reason]int64{}}
}

// Row finds or makes a row. It returns nil if that would take one more of something than is told apart.
func (t *Table) Row(k Key) *Row {
	if r := t.rows[k]; r != nil {
		return r
	}
	// A copy lets go of the request's text, and is safe to print.
	k.User, k.Agent, k.Resource, k.Path = Clip(k.User, maxText), Clip(k.Agent, maxText), Clip(k.Resource, maxText), Clip(k.Path, maxText)
	k.Verb, k.Subresource = profiles.Verb(Clip(string(k.Verb), MaxName)), profiles.Subresource(Clip(string(k.Subresource), MaxName))
	if r := t.rows[k]; r != nil {
		return r
	}
	c, isWatch := t.clients[k.Who], k.Verb == Watch
	switch {
	case c == nil && len(t.clients) >= maxClients, k.Resource != "" && t.kinds[k.Resource] == nil && len(t.kinds) >= maxKinds,
		isWatch && t.watchRows >= maxWatchRows, !isWatch && len(t.rows)-t.watchRows >= maxRows:
		return nil
	case c == nil:
		c = &client{Who: k.Who}
		t.clients[k.Who], t.timeline.rows = c, append(t.timeline.rows, &c.arrived)
	}
	if k.Resource != "" && t.kinds[k.Resource] == nil {
		t.kinds[k.Resource] = newKind(schema.ParseGroupResource(k.Resource))
	}
	if isWatch {
		t.watchRows++
	}
	r := &Row{Key: k, client: c, leftOut: k.leftOut()}
	t.rows[k], c.rows = r, append(c.rows, r)
	return r
}

// Add adds to a row, and returns it. What there is no room for is dropped, and the row is then nil.
func (t *Table) Add(k Key, cost Cost) *Row {
	r := t.Row(k)
	if r == nil {
		t.Drop(TooVaried, cost.Count)
		return nil
	}
	r.Add(cost)
	return r
}

// Drop counts requests that are in no row.
func (t *Table) Drop(why Reason, n int64) { t.dropped[why] += n }

// Dropped is how many requests are in no row for that reason.
func (t *Table) Dropped(why Reason) int64 { return t.dropped[why] }

// Rows returns the rows, in no order.
func (t *Table) Rows() []*Row { return slices.Collect(maps.Values(t.rows)) }

// Total counts the requests, the dropped ones too.
func (t *Table) Total() (n int64) {
	for _, r := range t.rows {
		n += r.Count
	}
	for _, dropped := range t.dropped {
		n += dropped
	}
	return n
}

// Cover says that the table counts what happened between two times. A source that calls Timed need not call it.
func (t *Table) Cover(from, to time.Time) {
	t.timeline.widen(from.UnixMicro())
	t.timeline.widen(to.UnixMicro())
}

// Saw notes a sign of a row's requests, such as a line of a log, at a time in microseconds since 1970.
func (t *Table) Saw(r *Row, at int64) {
	if r.leftOut == "" {
		t.seen.cover(at)
	}
}

// Timed notes when one of a row's requests arrived, in microseconds since 1970, which gives a profile its stages.
// The rest is for a watch: when it ended, or Never, and the timeout that it asked for.
func (t *Table) Timed(r *Row, from, to int64, timeout time.Duration) {
	switch {
	case r.Verb == Watch:
		r.opened.add(from)
		r.closed.add(to)
		if timeout > 0 {
			r.timed, r.timeouts = r.timed+1, r.timeouts+timeout.Seconds()
		}
	case r.leftOut == "" && !r.LaterPage:
		t.timeline.add(&r.client.arrived, from)
	}
}

// settle has the table last from the first request to the last, unless it is mostly of watches, and for at least a second.
func (t *Table) settle() {
	line := &t.timeline
	if t.seen.any && (!line.any || line.length() < t.seen.length()/2) {
		line.widen(t.seen.from)
		line.widen(t.seen.to)
	}
	line.widen(line.from)
	line.widen(line.from + second)
}

// Span is the time that the table covers. Call it once everything is added.
func (t *Table) Span() (from time.Time, length time.Duration) {
	t.settle()
	return time.UnixMicro(t.timeline.from).UTC(), time.Duration(t.timeline.length()) * time.Microsecond
}

// OpenWatches is how many of a row's watches were open, on average over the Span.
func (t *Table) OpenWatches(r *Row) float64 {
	return r.Open + r.opened.passed(t.timeline.span) - r.closed.passed(t.timeline.span)
}

// Named notes what a request that succeeded named, any number of times. Only the number of different names is kept.
func (t *Table) Named(r *Row, namespace, name string) {
	if r.Resource == "" || r.leftOut != "" {
		return
	}
	if namespace != "" && r.Resource != "namespaces" {
		t.namespaces.add(namespace)
	}
	// What is only created and deleted comes and goes, and has a pool of its own in a run.
	if name != "" && r.Verb != profiles.Create && r.Verb != profiles.Delete {
		t.kinds[r.Resource].names.add(namespace + "/" + name)
	}
}

// SentBy notes one of the users that the row's Who stands for, any number of times. One that is not sure yields to any that is.
func (r *Row) SentBy(user string, groups []string, sure bool) {
	const mostGroups = 16
	c := r.client
	if r.leftOut != "" {
		return
	}
	if c.members.sketch == nil || sure && user < c.first {
		c.first, c.groups = strings.TrimSpace(Clip(user, maxText)), nil
		for _, group := range groups[:min(len(groups), mostGroups)] {
			group = strings.TrimSpace(Clip(group, maxText))
			if group != "" && group != "system:authenticated" && group != "system:unauthenticated" { // the server adds these itself
				c.groups = append(c.groups, group)
			}
		}
	}
	if sure {
		c.members.add(user)
	}
}
