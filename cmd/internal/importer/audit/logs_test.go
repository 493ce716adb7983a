package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer/auditlog"
	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/profiles"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func eventsIn(t *testing.T, text string) (l log) {
	t.Helper()
	tally, err := auditlog.Read(context.Background(), "f", strings.NewReader(text), func(e *auditlog.Event) {
		l = append(l, *e)
		l[len(l)-1].Groups = slices.Clone(e.Groups)
	})
	if err != nil || tally.Bad > 0 {
		t.Fatalf("%v; %+v", err, tally)
	}
	return l
}

func TestExportsOfShippersAndClouds(t *testing.T) {
	const twoGets, noReads = "{verb: get, objects: configmaps, weight: 2}", "the log has no gets or lists"
	for file, want := range map[string]struct {
		requests      int
		length        time.Duration
		line, warning string
	}{
		"otlp.json":            {2, 5 * time.Second, twoGets, ""},
		"elastic-agent.json":   {2, 5 * time.Second, twoGets, ""},
		"gke.json":             {2, 5 * time.Second, twoGets, "GKE's log has no query parameters"},
		"old-timestamp.jsonl":  {2, 5 * time.Second, "{verb: list, objects: services, weight: 2}", ""},
		"aks-diagnostics.json": {4, time.Second, "{verb: delete, objects: configmaps", noReads},
		"aks-audit-admin.json": {4, time.Second, "{verb: delete, objects: configmaps", noReads},
	} {
		t.Run(file, func(t *testing.T) {
			l := eventsIn(t, readFile(t, "testdata/"+file))
			spec, text := l.profile(t, Options{})
			holds(t, text, fmt.Sprintf("stands for %d of the log's %[1]d requests", want.requests), want.line, want.warning)
			if got := spec.Stages[0].Duration; got != want.length || strings.Count(text, "Warning:") != min(len(want.warning), 1) {
				t.Errorf("want %s and the warning %q in:\n%s", want.length, want.warning, text)
			}
		})
	}
}

func TestALogGivesTheSameProfileBareNestedAndQuoted(t *testing.T) {
	bare := readFile(t, "../auditlog/testdata/audit.jsonl")
	_, want := eventsIn(t, bare).profile(t, Options{Options: traffic.Options{Impersonate: true}})
	for name, wrap := range map[string]func(line string) string{
		"nested":       func(line string) string { return `{"a":{"b":[` + line + `]}}` },
		"quoted":       func(line string) string { return `{"a":` + strconv.Quote(line) + `}` },
		"quoted twice": func(line string) string { return strconv.Quote(`{"a":` + strconv.Quote(line) + `}`) },
		"both at once": func(line string) string { return `{"original":` + strconv.Quote(line) + `,"parsed":` + line + `}` },
	} {
		var text strings.Builder
		for line := range strings.Lines(bare) {
			text.WriteString(wrap(strings.TrimSpace(line)) + "\n")
		}
		if _, got := eventsIn(t, text.String()).profile(t, Options{Options: traffic.Options{Impersonate: true}}); got != want {
			t.Errorf("%s:\n%s\nbare:\n%s", name, got, want)
		}
	}
}

func TestGKEsWatchesArePairedInEitherOrder(t *testing.T) {
	var entries []string
	add := func(id, verb, operation string, seconds float64) {
		entries = append(entries, fmt.Sprintf(`{"operation":{"id":%q,%s},"timestamp":%q,"protoPayload":`+
			`{"serviceName":"k8s.io","methodName":"io.k8s.core.v1.pods.%s","resourceName":"core/v1/pods"}}`, id, operation, at(seconds).Format(time.RFC3339), verb))
	}
	const first, last = `"first":true`, `"last":true`
	add("list-1", "list", first+","+last, 0)
	add("untimed", "watch", first+","+last, 0)
	// Each of three clients has one watch open at all times: one from before the log, one within it and one beyond it.
	for _, client := range []string{"a", "b", "c"} {
		add(client+"1", "watch", last, 20)
		add(client+"2", "watch", first, 20)
		add(client+"2", "watch", last, 80)
		add(client+"3", "watch", first, 80)
	}
	add("list-2", "list", first+","+last, 100)
	for range 2 {
		_, text := eventsIn(t, strings.Join(entries, "\n")).profile(t, Options{})
		holds(t, text, "11 of the log's 12 requests", "{objects: pods, count: 3,", " 1  "+string(untimedWatch))
		slices.Reverse(entries)
	}
}

func TestAzuresTableSaysWhatItLacks(t *testing.T) {
	_, text := eventsIn(t, `{"AuditId":"1","Stage":"ResponseComplete","Verb":"list","RequestUri":"/api/v1/pods",`+
		`"RequestReceivedTime":"2025-06-01T09:00:00Z","StageReceivedTime":"2025-06-01T09:00:01Z"}`).profile(t, Options{})
	holds(t, text, "1 of the log's 1 request (100%)", "{verb: list, objects: pods, scope: cluster}", "no impersonated user")
}

// FuzzImport holds that any log gives a valid profile that only works on generated objects, or none.
func FuzzImport(f *testing.F) {
	files, _ := filepath.Glob("testdata/*.json*")
	for _, file := range append(files, "../auditlog/testdata/audit.jsonl") {
		f.Add([]byte(readFile(f, file)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		im := New(Options{Options: traffic.Options{Top: 20, Impersonate: true}})
		if tally, _ := auditlog.Read(context.Background(), "f", bytes.NewReader(data), im.Add); tally.Events == 0 {
			return
		}
		result, err := im.Draft()
		if errors.Is(err, traffic.ErrNothing) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		text, err := result.Text()
		if err != nil {
			t.Fatal(err)
		}
		p, err := profiles.Parse("", text)
		if err != nil || bytes.ContainsAny(text, "\x1b\r\x00") || slices.ContainsFunc(p.Spec.Objects, func(s profiles.ObjectSet) bool { return s.Existing }) {
			t.Fatalf("%v in\n%q", err, text)
		}
	})
}
