package subject

import (
	"cmp"
	"hash/maphash"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// usualChanges is how often a controller may change one object on its way to rest.
	usualChanges = 3
	// The most forms of request, and of pairs of a request and an object, that are told apart.
	maxForms, maxTouched = 2_000, 1 << 20
	maxAgents            = 64
	maxName              = 253
)

// recorder counts a subject's calls. It keeps no name of an object, and no body.
type recorder struct {
	mu sync.Mutex
	// phase is that of a call that is sent now. During the load, stages overrule it.
	phase     result.SubjectPhase
	stages    []profiles.Stage
	loadStart time.Time
	// perSecond counts the work in each second since loadStart, while there are stages. Each user agent may have a limit of its own.
	perSecond map[string][]int

	forms   map[result.SubjectRequest]bool
	calls   map[result.SubjectCall]*result.SubjectCall
	watches map[result.SubjectRequest]*watchCount
	// newest is the highest revision of each resource that the subject has been shown.
	newest map[string]uint64

	// touched counts the requests for each object since the last call of expectRest. It is nil during the load.
	touched map[uint64]uint8
	seed    maphash.Seed
	// lastNews is when the subject last did something that it had not done since then.
	lastNews time.Time
	// unanswered is the calls that may yet be news.
	unanswered int
	// campaigns says that it has read a lease, and leads that it has written one.
	connected, campaigns, leads bool
}

type watchCount struct {
	result.SubjectWatch
	open int64
}

func newRecorder() *recorder {
	r := &recorder{
		phase: result.PhaseStartUp, seed: maphash.MakeSeed(), newest: map[string]uint64{}, forms: map[result.SubjectRequest]bool{},
		calls: map[result.SubjectCall]*result.SubjectCall{}, watches: map[result.SubjectRequest]*watchCount{}, perSecond: map[string][]int{},
	}
	r.expectRest()
	return r
}

// call is one request on its way through the proxy.
type call struct {
	*recorder
	request result.SubjectRequest
	sentIn  result.SubjectPhase
	// resource has no subresource. known is its newest revision when the call was sent, and from the one that a watch starts after.
	resource    string
	known, from uint64
	// object stands for the verb, the resource and the name. fresh says that it counts among the unanswered.
	object uint64
	fresh  bool
	// row is nil until there is an answer, and watch unless that opened one.
	row   *result.SubjectCall
	watch *watchCount
}

var selects = map[traffic.Selectivity]result.Selects{traffic.Some: result.SelectsSome, traffic.Single: result.SelectsOne}

func (r *recorder) begin(request *http.Request) *call {
	asked := traffic.ParseCall(request.Method, request.URL.RequestURI())
	form, _ := traffic.Classify(asked)
	c := &call{recorder: r, resource: safetext.Cut(form.Resource, maxName), request: result.SubjectRequest{
		Verb: safetext.Cut(asked.Verb, maxName), Resource: safetext.Cut(form.Target(), maxName),
		AllNamespaces: form.AllNamespaces, Selects: selects[form.Selectivity], Read: form.Read, Limit: form.Limit,
		LaterPage: form.LaterPage, Apply: form.Verb == profiles.Apply, DryRun: form.DryRun,
		MetadataOnly: strings.Contains(request.Header.Get("Accept"), "as=PartialObjectMetadata"),
	}}
	if asked.Verb == "watch" {
		c.from = revision(request.URL.Query().Get("resourceVersion"))
	}
	c.object = maphash.Comparable(r.seed, [4]string{asked.Verb, c.request.Resource, asked.Namespace, asked.Name})

	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.forms[c.request] && len(r.forms) >= maxForms {
		c.request, c.resource = result.SubjectRequest{Verb: "other", Resource: "other"}, ""
	}
	r.forms[c.request], r.connected = true, true
	c.sentIn, c.known = r.phase, r.newest[c.resource]
	if r.stages != nil {
		elapsed := time.Since(r.loadStart)
		c.sentIn = phaseAt(r.stages, elapsed)
		agent, second := safetext.Cut(request.UserAgent(), maxName), int(elapsed/time.Second)
		if counts := r.perSecond[agent]; c.request.IsWork() && (counts != nil || len(r.perSecond) < maxAgents) {
			r.perSecond[agent] = append(counts, make([]int, max(second+1-len(counts), 0))...)
			r.perSecond[agent][second]++
		}
	}
	if c.fresh = r.touched != nil && r.touched[c.object] == 0 && !c.request.IsElection(); c.fresh {
		r.unanswered++
	}
	return c
}

// phaseAt gives the time after the last stage to that stage.
func phaseAt(stages []profiles.Stage, elapsed time.Duration) result.SubjectPhase {
	for len(stages) > 1 && elapsed >= stages[0].Duration {
		elapsed, stages = elapsed-stages[0].Duration, stages[1:]
	}
	if stages[0].Measure {
		return result.PhaseLoad
	}
	return result.PhaseUnmeasured
}

// answered notes an answer before the subject has any of it.
func (c *call) answered(answer *http.Response) (err error) {
	ok := answer.StatusCode/100 == 2
	var version uint64
	if ok && c.returnsObject() {
		if version, err = readVersion(answer); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// A change gets a revision beyond any that there was when it was sent.
	unchanged := c.request.Changes() && version != 0 && version <= c.known
	c.count(answer.StatusCode, ok && c.request.Changes() && !unchanged)
	if unchanged {
		c.row.Unchanged++
	}
	if c.request.IsElection() {
		c.campaigns = true
		if ok && c.request.Verb != "get" && !c.leads {
			c.leads, c.lastNews = true, time.Now()
		}
	}
	if ok {
		c.newest[c.resource] = max(c.newest[c.resource], version, c.from)
	}
	if ok && c.request.Verb == "watch" {
		c.opened()
		followVersions(answer, func(version uint64) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.newest[c.resource] = max(c.newest[c.resource], version)
		})
	}
	if answer.StatusCode != http.StatusSwitchingProtocols { // whose body is the connection
		answer.Body = body{io.TeeReader(answer.Body, c), answer.Body}
	}
	return nil
}

// returnsObject leaves out lists, and streams such as a pod's log.
func (c *call) returnsObject() bool {
	subresource := strings.TrimPrefix(c.request.Resource, c.resource)
	return c.resource != "" && !c.request.DryRun && slices.Contains([]string{"", "/status", "/scale"}, subresource) &&
		slices.Contains([]string{"get", "create", "update", "patch"}, c.request.Verb)
}

// count needs the lock.
func (c *call) count(code int, changed bool) {
	key := result.SubjectCall{Phase: c.sentIn, SubjectRequest: c.request, Code: code}
	if c.row = c.calls[key]; c.row == nil {
		c.row = new(key)
		c.calls[key] = c.row
	}
	c.row.Count++
	if c.fresh {
		c.unanswered--
	}
	if c.touched == nil || c.request.IsElection() {
		return
	}
	// A create names no object, so each that succeeds is news. Events are only the echo of other work.
	before, isEvent := c.touched[c.object], c.resource == "events"
	if !isEvent && (before == 0 || changed && before <= usualChanges || c.request.Verb == "create" && code == http.StatusCreated) {
		c.lastNews = time.Now()
	}
	if changed && before > usualChanges {
		c.row.Rewrites++
	}
	// The count is one more than the changes, so that zero means untouched.
	if before > 0 || len(c.touched) < maxTouched {
		c.touched[c.object] = max(before, 1)
		if changed && before <= usualChanges {
			c.touched[c.object]++
		}
	}
}

// opened needs the lock.
func (c *call) opened() {
	if c.watch = c.watches[c.request]; c.watch == nil {
		c.watch = &watchCount{SubjectWatch: result.SubjectWatch{SubjectRequest: c.request}}
		c.watches[c.request] = c.watch
	}
	c.watch.Opened++
	c.watch.open++
	c.watch.MostOpen = max(c.watch.MostOpen, c.watch.open)
}

// Write counts the bytes of the answer.
func (c *call) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.row.Bytes += int64(len(data))
	if c.watch != nil {
		c.watch.Bytes += int64(len(data))
	}
	if c.fresh && c.phase == result.PhaseStartUp && c.request.Verb == "list" { // a cache is still being filled
		c.lastNews = time.Now()
	}
	return len(data), nil
}

func (c *call) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.row == nil {
		c.count(0, false)
	}
	if c.watch != nil {
		c.watch.open--
	}
}

// expectRest makes everything news again.
func (r *recorder) expectRest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.touched, r.lastNews = map[uint64]uint8{}, time.Now()
}

// activity is what tells whether a subject has settled.
type activity struct {
	quietFor                      time.Duration
	connected, watches, isStandby bool
}

func (r *recorder) activity() activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := activity{connected: r.connected, watches: len(r.watches) > 0, isStandby: r.campaigns && !r.leads}
	if r.unanswered == 0 {
		a.quietFor = time.Since(r.lastNews)
	}
	return a
}

func (r *recorder) startLoad(stages []profiles.Stage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stages, r.loadStart, r.touched = stages, time.Now(), nil
}

// enter starts a phase after the load, and returns the time since the load began.
func (r *recorder) enter(phase result.SubjectPhase) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.phase, r.stages = phase, nil
	return time.Since(r.loadStart)
}

// fill copies the counts so far, in a fixed order.
func (r *recorder) fill(s *result.Subject) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.Calls, s.Watches, s.FlatCallsPerSecond = []result.SubjectCall{}, []result.SubjectWatch{}, flatRate(r.busiest())
	for _, c := range r.calls {
		s.Calls = append(s.Calls, *c)
	}
	for _, w := range r.watches {
		s.Watches = append(s.Watches, w.SubjectWatch)
	}
	slices.SortFunc(s.Calls, func(a, b result.SubjectCall) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Phase, b.Phase), cmp.Compare(a.Code, b.Code))
	})
	slices.SortFunc(s.Watches, func(a, b result.SubjectWatch) int { return cmp.Compare(a.Resource, b.Resource) })
}

// busiest returns the counts of the user agent that worked most. It needs the lock.
func (r *recorder) busiest() (perSecond []int) {
	most := 0
	for _, counts := range r.perSecond {
		sum := 0
		for _, n := range counts {
			sum += n
		}
		if sum > most {
			most, perSecond = sum, counts
		}
	}
	return perSecond
}

// flatRate returns the median second's count, if two seconds in three are close to it.
func flatRate(perSecond []int) *float64 {
	const leastSeconds, closeShare = 5, 0.1
	if len(perSecond) < leastSeconds {
		return nil
	}
	median, near := float64(slices.Sorted(slices.Values(perSecond))[len(perSecond)/2]), 0
	for _, n := range perSecond {
		if math.Abs(float64(n)-median) <= max(1, closeShare*median) {
			near++
		}
	}
	if median < 2 || 3*near < 2*len(perSecond) {
		return nil
	}
	return &median
}
