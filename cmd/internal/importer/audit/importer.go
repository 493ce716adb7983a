// Package audit counts the events of an audit log into a table of traffic, each request once.
// Its memory does not grow with the log.
package audit

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer/auditlog"
	"github.com/cpload/kubectl-cpload/internal/traffic"
)

// maxSenders is how many are remembered, to spare matching each one's name again.
const maxSenders = 20_000

const (
	outsideWindow traffic.Reason = "outside --since and --until"
	otherUser     traffic.Reason = "from users that --user or --exclude-user leaves out"
	untimedWatch  traffic.Reason = "watches whose length the log does not give"
)

// never is later than any time, in microseconds.
const never = traffic.Never

// Options say what to keep of a log.
type Options struct {
	traffic.Options
	// Since and Until bound the time at which a request arrived, unless zero. Until is exclusive.
	Since, Until time.Time
	// Users and ExcludeUsers are patterns with * and ?.
	Users, ExcludeUsers []string
	// Exact tells apart the replicas of a program, and the codes of the answers. A profile needs neither.
	Exact bool
}

// Importer gathers events, which may come in any order.
type Importer struct {
	options          Options
	since, until     int64
	include, exclude *regexp.Regexp
	seed             maphash.Seed
	dedup            deduper

	senders map[[2]string]sender
	table   *traffic.Table
	// forms and sawRead tell what the log lacks.
	forms   map[auditlog.Form]bool
	sawRead bool
}

// sender is what follows from a user and a user agent.
type sender struct {
	who     traffic.Who
	leftOut traffic.Reason
}

// request is what is kept of one until it is counted. It has a row or a reason.
type request struct {
	row      *traffic.Row
	leftOut  traffic.Reason
	from, to int64
	timeout  time.Duration
	// took is 0 for a watch, and for a request whose end is not logged. queued is a part of it.
	took, queued time.Duration
}

// join makes one request of two halves, one of which says when it began and the other when it ended.
func (r request) join(other request) request {
	if other.row == nil {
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
		senders: map[[2]string]sender{}, table: traffic.NewTable(), forms: map[auditlog.Form]bool{},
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
	form, timeout := traffic.Classify(e.Call)
	var unusable traffic.Reason
	r := request{from: cmp.Or(e.Received, e.StageTime).UnixMicro(), timeout: timeout}
	logged := cmp.Or(e.StageTime, e.Received).UnixMicro()
	switch {
	case form.Verb != traffic.Watch:
		r.to, r.took = r.from, time.Duration(max(logged-r.from, 0))*time.Microsecond
		r.queued = max(min(e.Queued, r.took), 0)
	case e.Received.IsZero():
		r.from, r.to = -never, logged
	case ended && e.StageTime.IsZero():
		r.to, unusable = r.from, untimedWatch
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
	key := traffic.Key{Who: from.who, Form: form}
	if im.options.Exact {
		key.Code = e.Code
	}
	if r.row = im.table.Row(key); r.row == nil {
		return request{leftOut: traffic.TooVaried}
	}
	im.table.Saw(r.row, min(max(logged, im.since), im.until))
	// The first stage lacks the impersonated user, and the answer.
	answered := e.Stage != auditlog.RequestReceived
	r.row.SentBy(e.User, e.Groups, answered)
	if answered && e.Code < http.StatusBadRequest {
		im.table.Named(r.row, e.Namespace, e.Name)
	}
	return r
}

func (im *Importer) sender(e *auditlog.Event) sender {
	if known, ok := im.senders[[2]string{e.User, e.UserAgent}]; ok {
		return known
	}
	s := sender{who: traffic.Identify(e.User, e.UserAgent)}
	if im.options.Exact {
		s.who.User = traffic.Caller(e.User)
	}
	if im.include != nil && !im.include.MatchString(e.User) || im.exclude != nil && im.exclude.MatchString(e.User) {
		s.leftOut = otherUser
	}
	if len(im.senders) >= maxSenders {
		clear(im.senders)
	}
	const longest = 256
	im.senders[[2]string{traffic.Clip(e.User, longest), traffic.Clip(e.UserAgent, longest)}] = s
	return s
}

func (im *Importer) count(r request) {
	if r.row == nil {
		im.table.Drop(r.leftOut, 1)
		return
	}
	r.row.Add(traffic.Cost{Count: 1, Seconds: r.took.Seconds(), QueuedSeconds: r.queued.Seconds()})
	im.table.Timed(r.row, r.from, r.to, r.timeout)
}

// Table ends the reading, and returns what the log held.
func (im *Importer) Table() *traffic.Table {
	im.dedup.flush(im.dedup.old)
	im.dedup.flush(im.dedup.young)
	return im.table
}

// Draft ends the reading, and makes the profile.
func (im *Importer) Draft() (*traffic.Draft, error) {
	options := im.options.Options
	options.Command, options.Source, options.Warnings = "audit", "log", im.Warnings()
	return im.Table().Draft(options)
}

// Warnings name what never reached the log, since the summary can only count what did.
func (im *Importer) Warnings() []string {
	var warnings []string
	if !im.sawRead {
		warnings = append(warnings, "the log has no gets or lists, so the profile lacks the cluster's reads; AKS's kube-audit-admin "+
			"and GKE's Admin Activity log leave them out, so export kube-audit or the Data Access log, or check the audit policy")
	}
	if im.forms[auditlog.GKE] {
		warnings = append(warnings, "GKE's log has no query parameters, so every read is consistent, every list is whole and has no selector, "+
			"an apply is a merge patch, and dry runs and later pages count as requests; it also lacks users' groups, "+
			"and the requests that GKE's audit policy drops")
	}
	if im.forms[auditlog.AzureTable] {
		warnings = append(warnings, "Azure's tables have no impersonated user, so such a request counts for the user who sent it")
	}
	return warnings
}

// globs matches any of the patterns, in which * stands for any text and ? for one character. It is nil for none.
func globs(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	wildcards, each := strings.NewReplacer(`\*`, ".*", `\?`, "."), make([]string, len(patterns))
	for i, pattern := range patterns {
		each[i] = wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")))
	}
	return regexp.MustCompile(`(?s)^(` + strings.Join(each, "|") + `)$`)
}
