package cli

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/check"
)

// markers makes secrets, and looks for them.
type markers struct {
	random *rand.Rand
	made   []string
}

// next returns a new secret. A rough one has characters that a server escapes.
func (m *markers) next(rough bool) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	word := make([]byte, 12+m.random.IntN(12))
	for i := range word {
		word[i] = letters[m.random.IntN(len(letters))]
	}
	m.made = append(m.made, string(word))
	if rough {
		return []string{`"`, `\`, "<", "é", "a\n", "&"}[m.random.IntN(6)] + string(word) + `"'>`
	}
	return string(word)
}

// seek fails if the start of a secret is in text, plain or in base64 at any alignment.
func (m *markers) seek(t *testing.T, where, text string) {
	t.Helper()
	for _, marker := range m.made {
		forms := []string{marker[:8]}
		for skip := range 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(marker[skip:skip+6])))
		}
		for _, form := range forms {
			if at := strings.Index(text, form); at >= 0 {
				t.Errorf("%s holds %s: %s", where, marker, text[max(at-100, 0):min(at+40, len(text))])
			}
		}
	}
}

// seekInReports looks in a saved document, and in each format of it.
func (m *markers) seekInReports(t *testing.T, saved string) {
	t.Helper()
	doc, err := bench.Read("saved", []byte(saved))
	check.Must(t, err)
	m.seek(t, fmt.Sprintf("the %T", doc), saved)
	for _, format := range report.Formats(doc) {
		var text strings.Builder
		check.Must(t, report.Write(&text, doc, format))
		m.seek(t, fmt.Sprintf("the %T as %s", doc, format), text.String())
	}
}

func asJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// confide returns a profile with secrets throughout, and those of them that a server could repeat.
func (m *markers) confide() (profile string, values []string) {
	var args []any
	for range 9 {
		values = append(values, m.next(m.random.IntN(2) == 0))
		args = append(args, asJSON(values[len(values)-1]))
	}
	word, encoded := m.next(false), m.next(false)
	return fmt.Sprintf(`apiVersion: cpload/v1
kind: LoadProfile
spec:
  params: {pw: none, other: %s, unused: %s}
  namespaceAnnotations: {note: %s}
  duration: 300ms
  objects:
    - name: creds
      template: {apiVersion: v1, kind: Secret, metadata: {annotations: {copy: %s}}, stringData: {a: %s}, data: {b: %[10]q}}
    - name: settings
      template: {apiVersion: v1, kind: ConfigMap, data: {url: "db://app:$(params.pw)@db", b: "$(params.other)-$(object.index)"}}
    - name: pods
      count: 0
      template:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{name: c, image: x, args: [%[6]s, --token=%[11]s], env: [{name: A, value: %[7]s}]}]}
      await: [{name: ready, for: condition=Ready, timeout: 300ms}]
  clients:
    - {name: makers, qps: -1, rate: 10, arrivals: uniform, requests: [{verb: create, objects: pods}]}
    - name: patchers
      qps: -1
      rate: 100
      arrivals: uniform
      requests:
        - {verb: patch, objects: creds, body: {stringData: {c: %[8]s}}}
        - {verb: patch, objects: settings, patchType: json, body: [{op: add, path: /data/c, value: %[9]s}]}
`, append(args, base64.StdEncoding.EncodeToString([]byte(encoded)), word)...), append(values, word, encoded)
}

// telltale starts a core behind a proxy that refuses every patch in words that hold secrets, and gives each pod a status
// that holds more. Some of them were never in a profile. It returns a kubeconfig.
func telltale(t *testing.T, m *markers, sent []string, refuseSetUp *atomic.Bool) string {
	t.Helper()
	server, err := core.Start(t.Context(), core.DefaultConfig())
	check.Must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	address, _ := url.Parse(server.RESTConfig().Host)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(server.RESTConfig())
	check.Must(t, err)
	status := fmt.Sprintf(`"status":{"url":"db://a:%s@db","key":%q,"conditions":[{"type":"Ready","status":"False","reason":"NoDisk","message":%q}],`,
		m.next(false), m.next(false), m.next(false))
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.URL.Query().Has("watch") {
			r.Body = rewritten{r.Body, new(bytes.Buffer), json.NewDecoder(r.Body), strings.NewReplacer(`"status":{"phase"`, status+`"phase"`)}
		}
		return nil
	}
	var messages []string
	for _, value := range append(sent, sent...) {
		padded := []byte(strings.Repeat(" ", m.random.IntN(3)) + value)
		messages = append(messages, "refused "+[]string{
			value, strconv.Quote(value), strconv.Quote(asJSON(value)), url.QueryEscape(value),
			base64.StdEncoding.EncodeToString(padded), base64.StdEncoding.EncodeToString([]byte(asJSON(string(padded)))),
		}[m.random.IntN(6)])
	}
	messages = append(messages, "refused at db://a:"+m.next(false)+"@db", fmt.Sprintf(`refused {"injected":%q}`, m.next(true)),
		fmt.Sprintf("refused: a: Invalid value: %q: no", m.next(true)))
	m.random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
	var refusals atomic.Int64
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusedCreate := refuseSetUp.Load() && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets")
		if r.Method != http.MethodPatch && !refusedCreate {
			proxy.ServeHTTP(w, r)
			return
		}
		// A result keeps three messages for a cause, so they come in fours, under several causes.
		n := int(refusals.Add(1))
		code, some := []int{400, 403, 409, 413, 422}[n%5], messages[n*4%len(messages):]
		if r.Method == http.MethodPost {
			code, some = http.StatusForbidden, messages
		} else {
			some = some[:min(len(some), 4)]
		}
		w.Header().Set("Warning", "299 - "+strconv.QuoteToASCII(some[0]))
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code), Message: strings.Join(some, "; "),
		})
	}))
	t.Cleanup(front.Close)
	return write(t, "kubeconfig", fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, front.URL))
}

// rewritten is a watch whose events have been through a replacer.
type rewritten struct {
	io.Closer
	ready   *bytes.Buffer
	events  *json.Decoder
	replace *strings.Replacer
}

func (r rewritten) Read(p []byte) (int, error) {
	if r.ready.Len() == 0 {
		var event json.RawMessage
		if err := r.events.Decode(&event); err != nil {
			return 0, err
		}
		r.ready.WriteString(r.replace.Replace(string(event)) + "\n")
	}
	return r.ready.Read(p)
}

func TestNoPlantedSecretIsSavedOrPrinted(t *testing.T) {
	for seed, args := range [][]string{
		{"run", "--set", "pw=ONE"},
		{"run", "--set", "pw=ONE", "--transport", "client-go"},
		{"sweep", "--vary", "params.pw=ONE,TWO"},
		{"ab", "--base", "params.pw=ONE", "--candidate", "params.pw=TWO"},
		{"search", "--set", "pw=ONE", "--max-scale", "1", "--precision", "50%"},
	} {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			m := &markers{random: rand.New(rand.NewPCG(uint64(seed), 23))}
			profile, sent := m.confide()
			one, two := m.next(false), m.next(false)
			var refuseSetUp atomic.Bool
			kubeconfig := telltale(t, m, append(sent, one), &refuseSetUp)
			args = strings.Fields(strings.NewReplacer("ONE", one, "TWO", two).Replace(strings.Join(args, " ")))
			args = append(args, "-", "--kubeconfig", kubeconfig, "--yes", "--allow-unsafe", "--scrape=false", "-o", "json")
			if args[0] == "ab" || args[0] == "search" { // which would make many runs, if the first were good
				profile = strings.Replace(profile, "{verb: create, objects: pods}", "{verb: patch, objects: creds}", 1)
			}

			r := cpload(profile, args...)
			m.seek(t, "stderr", r.err)
			if !strings.Contains(r.out, "refused [redacted]") {
				t.Fatalf("the server's words were not kept:\n%s%s", r.out, r.err)
			}
			m.seekInReports(t, r.out)
			if args[0] == "run" && !strings.Contains(r.out, "Ready=False (NoDisk), phase=Pending") {
				t.Errorf("no straggler has its phase and conditions:\n%s", r.err)
			}
			if args[0] == "sweep" && !strings.Contains(r.err, "params.pw=REDACTED-2") {
				t.Errorf("the points cannot be told apart:\n%s", r.err)
			}

			m.seek(t, "the plan", func(r ran) string { return r.out + r.err }(cpload(profile, append(args, "--dry-run")...)))
			m.seek(t, "a bad flag's error", cpload(profile, append(args, "--qps", "NaN")...).expect(t, exitUsage).err)
			refuseSetUp.Store(true)
			m.seek(t, "a refused set-up", cpload(profile, args...).expect(t, exitCouldNotRun, "refused [redacted]").err)
		})
	}
}

// The stored files were saved by a release that kept templates, from this profile, with --set pw=LEAK4param.
func TestStoredResultsWithTemplatesCompareWithNewOnesAndShowNoSecret(t *testing.T) {
	stored := func(name string) string { return filepath.Join("../../../bench", "testdata", "v1", name) }
	for _, name := range []string{"templates.json", "templates-refused.json", "templates-sweep.json", "templates-comparison.json"} {
		saved, err := os.ReadFile(stored(name))
		check.Must(t, err)
		check.Equal(t, name+" holds secrets", bytes.Contains(saved, []byte("LEAK")), true)
		m := &markers{made: []string{"LEAK1kapp", "LEAK2secretdata", "LEAK3cr-password", "LEAK4param", "LEAK5arg-token", "LEAK8operator", "LEAK9other"}}
		m.seekInReports(t, cpload("", "report", stored(name), "-o", "json").expect(t, exitOK).out)
	}

	profile, err := os.ReadFile(stored("templates.yaml"))
	check.Must(t, err)
	fresh := func(old, with string, flags ...string) string {
		args := slices.Concat([]string{"run", "-", "--target", "core", "-o", "json", "--set", "pw=LEAK4param"}, flags)
		return write(t, "new.json", cpload(strings.Replace(string(profile), old, with, 1), args...).expect(t, exitOK).out)
	}
	same := fresh("LEAK2secretdata", "rotated") // a Secret's value never set one load apart from another
	comparison := cpload("", "compare", stored("templates.json"), same, "-o", "json")
	trend := cpload("", "trend", stored("templates.json"), same, "-o", "json")
	check.Equal(t, "points of the trend", len(decode[bench.Trend](t, trend).Points), 2)
	check.Equal(t, "runs of the candidate", len(decode[bench.Comparison](t, comparison).Candidate.Result.Runs), 1)
	if all := comparison.out + trend.out; strings.Contains(all, "profiles-differ") || strings.Contains(all, "LEAK") {
		t.Errorf("got:\n%s", all)
	}
	for other, says := range map[string]string{
		fresh("image: x", "image: other"):  "spec.objects.2.template, or in a parameter",
		fresh("", "", "--set", "pw=other"): "spec.objects.1.template, or in a parameter",
		fresh("", "", "--set", "grace=2"):  "spec.params.grace (1 and 2)",
	} {
		cpload("", "compare", stored("templates.json"), other).expect(t, exitUsage, says)
	}
}
