package audit

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer/auditlog"
	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/profiles"
)

var epoch = time.Date(2025, 6, 1, 9, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

type log []auditlog.Event

// add logs a request such as "get pods/status ns/name ?query", of which "-" and the last parts may be left out.
func (l *log) add(user, request string, from, to float64, stages ...string) {
	words := append(strings.Fields(request), "", "", "")
	e := auditlog.Event{
		ID: strconv.Itoa(len(*l)), User: user, UserAgent: "tool/v1", Call: traffic.Call{Verb: words[0], URI: "/" + words[3]}, Received: at(from),
		Groups: []string{"staff", "system:authenticated"},
	}
	e.Resource, e.Subresource, _ = strings.Cut(words[1], "/")
	e.Resource, e.Group, _ = strings.Cut(e.Resource, ".")
	e.Namespace, e.Name, _ = strings.Cut(strings.TrimPrefix(words[2], "-"), "/")
	if stages == nil {
		stages = []string{"RequestReceived", "ResponseComplete"}
	}
	for _, e.Stage = range stages {
		if e.StageTime = at(from); e.Stage == "ResponseComplete" {
			e.StageTime = at(to)
		}
		*l = append(*l, e)
	}
}

func (l *log) steady(user, request string, rate, from, to float64) {
	for i := range int(rate * (to - from)) {
		t := from + (float64(i)+0.5)/rate
		l.add(user, request, t, t)
	}
}

func (l log) finish(o Options) (*traffic.Draft, error) {
	if o.Top == 0 {
		o.Top = 20
	}
	im := New(o)
	for i := range l {
		im.Add(&l[i])
	}
	return im.Draft()
}

func (l log) profile(t *testing.T, o Options) (profiles.Spec, string) {
	t.Helper()
	result, err := l.finish(o)
	if err != nil {
		t.Fatal(err)
	}
	text, err := result.Text()
	if err != nil {
		t.Fatal(err)
	}
	p, err := profiles.Parse("", text)
	if err != nil {
		t.Fatal(err)
	}
	return p.Spec, string(text)
}

func holds(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 0.03*want) {
		t.Errorf("%s: got %g, want about %g", what, got, want)
	}
}

func TestRequestsCarryOver(t *testing.T) {
	for request, want := range map[string]string{
		"get pods private/private":                                     "{verb: get, objects: pods}",
		"get pods private/private ?resourceVersion=0":                  "{verb: get, objects: pods, read: cached}",
		"list pods - ?limit=500&resourceVersion=0":                     "{verb: list, objects: pods, read: cached, limit: 500, pages: 1, scope: cluster}",
		"list pods private ?limit=5&resourceVersion=7":                 "{verb: list, objects: pods, limit: 5, pages: 1}",
		"list pods private ?labelSelector=app%3Dprivate":               "labelSelector: cpload/bucket=0}",
		"list pods private ?fieldSelector=spec.nodeName%3Dprivate":     "fieldSelector: metadata.name=cpload-none}",
		"list pods private ?fieldSelector=status.phase!%3DFailed":      "{verb: list, objects: pods}",
		"watch pods private ?watch=1&sendInitialEvents=true":           "{verb: list, objects: pods, read: watch-list}",
		"patch pods private/private ?fieldManager=private":             "{verb: patch, objects: pods}",
		"patch pods private/private ?fieldManager=m&force=false":       "{verb: apply, objects: pods}",
		"update deployments.apps/status private/private":               "{verb: update, objects: deployments, subresource: status}",
		"deletecollection pods private ?labelSelector=private&limit=9": "{verb: deletecollection, objects: pods, limit: 1}",
		"create pods private ?dryRun=All":                              "{verb: create, objects: pods, dryRun: true}",
		"patch pods private/private ?dryRun=All&force=true":            "{verb: apply, objects: pods, dryRun: true}",
		"list pods private ?dryRun=All":                                "{verb: list, objects: pods}",
		"get deployments.apps/scale private/private":                   "{verb: get, objects: deployments, subresource: scale}",
		"update statefulsets.apps/scale private/private":               "{verb: patch, objects: statefulsets, subresource: scale}",
		"patch jobs.batch/scale private/private":                       "{verb: patch, objects: jobs}",
		"get deployments.example.com/scale private/private":            "{verb: get, objects: deployments}",
		"get / - readyz?exclude=private&resourceVersion=0":             `{verb: get, path: "/readyz"}`,
		"get / - apis/private.example/v1?timeout=32s":                  `{verb: get, path: "/apis/apps/v1"}`,
		"get / - apis/private.example":                                 `{verb: get, path: "/apis/apps"}`,
		"get / - version/":                                             `{verb: get, path: "/version"}`,
		"patch nodes/status -/private":                                 "{verb: patch, objects: nodes}",
		"create clusterroles.rbac.authorization.k8s.io":                "{name: clusterroles, resource: configmaps,",
		"delete pods.example.com private/private":                      "{name: pods, resource: configmaps,",
	} {
		var l log
		l.add("ann", request, 0, 0)
		_, text := l.profile(t, Options{})
		if holds(t, text, want, "qps: -1"); strings.Contains(text, "private") || strings.Contains(text, " as:") {
			t.Errorf("%s: the source shows in:\n%s", request, text)
		}
	}
}

func TestEveryRequestIsAccountedFor(t *testing.T) {
	var l log
	l.steady("ann", "list pods a ?limit=10", 1, 0, 10)
	l.steady("ann", "list pods a ?limit=10&continue=x", 2, 0, 10)
	l.add("ann", "watch pods", 0, 10)
	l.add("ann", "watch secrets", 1, 2)
	l.add("bob", "get pods a/b", 1, 1)
	l.add("eve", "get pods a/b", 1, 1)
	l.add("system:apiserver", "get pods a/b", 1, 1)
	l.add("ann", "get pods a/b", 99, 99)
	for _, request := range []string{
		"get / - metrics", "post / - healthz", "get pods/log a/b", "deletecollection pods a ?dryRun=All", "create tokenreviews.authentication.k8s.io",
		"proxy pods a/b", "list secrets a ?limit=1&continue=x",
	} {
		l.add("ann", request, 1, 1)
	}
	spec, text := l.profile(t, Options{Options: traffic.Options{Top: 1}, ExcludeUsers: []string{"e?*"}, Until: at(50)})
	holds(t, text, "31 of the log's 43 requests (72%)", "10  as requests", "20  as the later pages", "1  as the openings", "Left out: 12.", "limit: 10, pages: 3}")
	for _, why := range []traffic.Reason{
		"watches that were open for less", "from quieter groups", otherUser, "the API server's requests to itself", outsideWindow,
		"subresources other than", "reviews", "later pages of lists",
	} {
		holds(t, text, " 1  "+string(why))
	}
	holds(t, text, " 2  non-resource URLs", " 2  verbs that a profile cannot")
	if got := spec.Objects[0].Count; got != 25 {
		t.Errorf("three pages of 10 gave %d objects", got)
	}
	if _, err := l.finish(Options{Users: []string{"nobody"}}); !errors.Is(err, traffic.ErrNothing) {
		t.Errorf("with every user left out: %v", err)
	}
}

func TestStagesCountOnceInAnyOrder(t *testing.T) {
	var l log
	for i := range 100 {
		stages := [][]string{
			{"RequestReceived"}, {"ResponseComplete"}, {"RequestReceived", "Panic"}, {"RequestReceived", "ResponseComplete", "ResponseComplete"},
		}
		l.add("ann", fmt.Sprintf("get pods a/%d", i), float64(i), float64(i), stages[i%4]...)
	}
	l.add("bot", "get pods a/1", 5, 5)
	l[len(l)-2].User = "impersonator"
	_, want := l.profile(t, Options{})
	if holds(t, want, "101 of the log's 101", "weight: 100", "name: bot-tool"); strings.Contains(want, "impersonator") {
		t.Errorf("the first stage's user was taken:\n%s", want)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5 {
		random.Shuffle(len(l), func(i, j int) { l[i], l[j] = l[j], l[i] })
		if _, got := l.profile(t, Options{}); got != want {
			t.Fatalf("shuffled:\n%s\nin order:\n%s", got, want)
		}
	}
}

func TestNodesFoldAndWatchesAreThoseOpenAtOnce(t *testing.T) {
	var l log
	for n := range 30 {
		node := fmt.Sprintf("system:node:host-%c", 'A'+n)
		l.steady(node, "update leases.coordination.k8s.io leases/"+node, 1, 0, 100)
		const pods = "watch pods - ?timeoutSeconds=60&allowWatchBookmarks=true"
		for range 2 {
			l.add(node, pods, -40, 20, "ResponseComplete")
			l.add(node, pods, 20, 80, "RequestReceived", "ResponseStarted", "ResponseComplete")
			l.add(node, pods, 80, 0, "RequestReceived", "ResponseStarted")
		}
		if n < 3 {
			l.add(node, "watch secrets a", 0, 0, "ResponseStarted")
		}
	}
	spec, text := l.profile(t, Options{})
	holds(t, text, "{objects: pods, count: 2, timeout: 1m", "{objects: secrets, count: 3, bookmarks: false}")
	if len(spec.Clients) != 2 || spec.Clients[0].Count != 30 || spec.Clients[1].Count != 1 || spec.Objects[0].Count != 30 {
		t.Errorf("want 30 clients with 30 leases, and one for the odd watches:\n%s", text)
	}
	near(t, "rate", float64(spec.Clients[0].Rate), 30)
}

func TestStandInsThatAreOnlyWatchedShareASet(t *testing.T) {
	var l log
	l.steady("ann", "patch nodes -/a", 1, 0, 10)
	for _, resource := range []string{"nodes", "pods", "limitranges", "widgets.example.com"} {
		l.add("ann", "watch "+resource+" - ?allowWatchBookmarks=true", 0, 10)
	}
	_, text := l.profile(t, Options{})
	holds(t, text, "{objects: only-watched, count: 2,", "{objects: nodes, scope", "{objects: pods, scope", "3 of the 4 kinds")
}

func TestNoiseIsOneStage(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, rate := range []float64{0.2, 5, 100} {
		var l log
		for now := 0.0; now < 200; now += random.ExpFloat64() / rate {
			l.add("ann", "get pods a/b", now, now)
		}
		if spec, text := l.profile(t, Options{}); len(spec.Stages) != 1 {
			t.Errorf("a steady %g a second:\n%s", rate, text)
		}
	}
}

func TestALongLogKeepsItsRatesInLessTime(t *testing.T) {
	var l log
	l.steady("ann", "get pods a/b", 2, 0, 3000)
	l.steady("bob", "get pods a/b", 10, 1000, 2000)
	spec, text := l.profile(t, Options{})
	if len(spec.Stages) != 3 || !slices.Equal(spec.Clients[0].Stages, []string{"stage-2"}) {
		t.Fatalf("want three stages, and bob in the second:\n%s", text)
	}
	for i, stage := range spec.Stages {
		near(t, "duration", stage.Duration.Seconds(), 100)
		near(t, fmt.Sprint("ann in stage ", i), stage.Scale*float64(spec.Clients[1].Rate), 2)
	}
	near(t, "bob", spec.Stages[1].Scale*float64(spec.Clients[0].Rate), 10)
	holds(t, text, "plays that in 5m0s")

	spec, _ = l.profile(t, Options{Since: at(1200), Until: at(1300), Options: traffic.Options{Duration: 10 * time.Second}})
	near(t, "bob in a window", float64(spec.Clients[0].Rate), 10)
	near(t, "--duration", spec.Stages[0].Duration.Seconds(), 10)
}

func TestIdentities(t *testing.T) {
	var l log
	l.steady("ann", "get widgets.acme.example a/b", 1, 0, 9)
	_, text := l.profile(t, Options{Options: traffic.Options{Impersonate: true}})
	holds(t, text, "user: ann", "staff", "widgets.acme.example")
	_, text = l.profile(t, Options{Options: traffic.Options{Anonymize: true}})
	for _, secret := range []string{"ann", "tool", "widgets", "acme", "2025"} {
		if strings.Contains(text, secret) {
			t.Errorf("%q shows in:\n%s", secret, text)
		}
	}

	l = nil
	for _, user := range []string{"setup", "SETUP", "", "x\n  thresholds: \x1b[2J\u2028\xff", strings.Repeat("é", 500)} {
		l.add(user, "get \x1b{a}: a/b", 0, 0, "ResponseComplete")
		l[len(l)-1].UserAgent = ""
	}
	spec, text := l.profile(t, Options{Options: traffic.Options{Impersonate: true}})
	if len(spec.Clients) != 5 || strings.ContainsAny(text, "\x1b\u2028") {
		t.Errorf("odd names gave:\n%q", text)
	}
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	im := New(Options{Options: traffic.Options{Top: 20}})
	const n, maxClients = 3 * maxOpen, 5000
	for i := range n {
		im.Add(&auditlog.Event{
			ID: strconv.Itoa(i), Stage: "RequestReceived", User: strconv.Itoa(i%(2*maxClients)) + "x",
			Call: traffic.Call{Verb: "get", Resource: "pods"}, Received: at(float64(i)),
		})
	}
	if open := len(im.dedup.young) + len(im.dedup.old); open > 2*maxOpen || len(im.table.Rows()) > maxClients {
		t.Errorf("%d requests and %d clients are held", open, len(im.table.Rows()))
	}
	result, err := im.Draft()
	if err != nil {
		t.Fatal(err)
	}
	holds(t, strings.Join(result.Summary, "\n"), "of the log's 300,000 requests", "150,000  "+string(traffic.TooVaried))
}

func TestARequestThatFillsAGenerationCountsOnce(t *testing.T) {
	counted := 0
	o := deduper{count: func(request) { counted++ }}
	for id := range uint64(maxOpen + 1) {
		o.begin(id, request{})
		o.begin(id, request{})
	}
	o.flush(o.old)
	o.flush(o.young)
	if counted != maxOpen+1 {
		t.Errorf("%d requests counted as %d", maxOpen+1, counted)
	}
}
