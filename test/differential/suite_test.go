//go:build e2e

// Package differential sends the same requests to the core and to real
// kube-apiservers, and fails on any difference that docs/differences.md does not list.
package differential

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

const (
	leastCases = 150
	docsPage   = "../../docs/differences.md"
	setupFile  = "testdata/setup.script"
	// betweenReleases is the entry for what the core shares with one release only.
	betweenReleases = "releases"
	// scriptsAtOnce overlaps the scripts that wait for a timeout.
	scriptsAtOnce = 8
)

// setups are the cores under test. Each plays every script.
var setups = []struct {
	name      string
	configure func(*testing.T, *core.Config)
}{
	{"default", func(*testing.T, *core.Config) {}},
	{"unsharded", func(_ *testing.T, c *core.Config) { c.WatchCache.Sharded = false }},
	{"embedded etcd", func(_ *testing.T, c *core.Config) { c.Storage.Backend = core.BackendEtcd }},
	{"outside etcd", func(t *testing.T, c *core.Config) {
		c.Storage.Backend, c.Storage.Endpoints = core.BackendEtcd, []string{cluster.OutsideEtcd(t)}
	}},
}

// releases ends with the newest, on which each step must have the status that it names.
var releases = []string{cluster.Oldest, cluster.Newest}

func TestCoreAnswersAsKubeAPIServer(t *testing.T) {
	first, rest := loadScripts(t)
	cores, reals := startCores(t), startReleases(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	played := playAll(ctx, slices.Concat(cores, reals), first, rest)

	book := newLedger(t)
	scripts := slices.Concat(first, rest)
	judged := 0
	for _, sc := range scripts {
		t.Run(sc.name, func(t *testing.T) {
			judged++
			problems := played.misfires(sc, slices.Concat(cores, reals))
			for _, c := range cores {
				if len(problems) == 0 { // or the same would be told for each core
					problems = book.judge(sc, c.name, played.facts(sc, c)[0], played.facts(sc, reals...))
				}
			}
			if len(problems) > 0 {
				t.Errorf("\n%s\n%s", strings.Join(problems[:min(len(problems), 20)], "\n"), sc)
			}
		})
	}
	if judged == len(scripts) {
		for _, stale := range book.stale(scripts) {
			t.Error(stale)
		}
	}

	t.Run("the comparison can fail", func(t *testing.T) {
		sc := mustParse(t, parser{}, "== altered\nPOST /api/v1/namespaces/$ns/configmaps {metadata: {name: a}, data: {k: v}}")[0]
		sc.namespace = "altered"
		theirs := []facts{normalise(reals[0].play(ctx, sc)), normalise(reals[1].play(ctx, sc))}
		sc.steps[0].body = "{metadata: {name: a}, data: {k: w}}"
		altered := normalise(cores[0].play(ctx, sc))
		fresh := newLedger(t)
		if problems := fresh.judge(sc, "altered", altered, theirs); len(problems) != 1 || !strings.Contains(problems[0], "1.body.data.k") {
			t.Errorf("one altered value gave %q", problems)
		}
		sc.excuses = []*excuse{{"not-in-the-docs", regexp.MustCompile("data.k")}}
		if len(fresh.judge(sc, "altered", altered, theirs)) == 0 {
			t.Error("a difference passed that the docs do not list")
		}
		if len(fresh.stale(nil)) == 0 {
			t.Error("entries of the docs passed that no case showed")
		}
	})
}

func mustParse(t *testing.T, p parser, text string) []*script {
	t.Helper()
	scripts, err := p.parse("script", text)
	if err != nil {
		t.Fatal(err)
	}
	return scripts
}

// loadScripts returns those that the others depend on, and the others.
func loadScripts(t *testing.T) (first, rest []*script) {
	t.Helper()
	p := parser{macros: map[string]string{}}
	first, err := p.parseFile(setupFile)
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob("testdata/*.txt") // the pattern is well formed
	for _, path := range paths {
		scripts, err := p.parseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		rest = append(rest, scripts...)
	}
	if len(rest) < leastCases {
		t.Fatalf("there are %d written cases, want at least %d", len(rest), leastCases)
	}
	t.Logf("%d written cases, %d random sequences", len(first)+len(rest), *sequences)
	for i := range *sequences {
		rest = append(rest, mustParse(t, p, randomScript(*firstSeed+i))...)
	}
	for i, sc := range slices.Concat(first, rest) {
		sc.namespace = fmt.Sprintf("case-%03d", i)
	}
	return first, rest
}

func startCores(t *testing.T) []*server {
	t.Helper()
	var servers []*server
	for _, setup := range setups {
		config := core.DefaultConfig()
		setup.configure(t, &config)
		running, err := core.Start(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := running.Close(); err != nil {
				t.Error(err)
			}
		})
		connected, err := connect(setup.name+" core", running.RESTConfig())
		if err != nil {
			t.Fatal(err)
		}
		servers = append(servers, connected)
	}
	return servers
}

func startReleases(t *testing.T) []*server {
	t.Helper()
	servers, errs := make([]*server, len(releases)), make([]error, len(releases))
	var group sync.WaitGroup
	for i, version := range releases {
		group.Go(func() {
			var running *cluster.Cluster
			// These plugins write into objects, and the core has no such admission.
			flags := []string{"--disable-admission-plugins=Priority,DefaultTolerationSeconds,TaintNodesByCondition,StorageObjectInUseProtection"}
			if running, errs[i] = cluster.Start(cluster.Options{Version: version, Flags: flags}); errs[i] == nil {
				t.Cleanup(running.Close)
				servers[i], errs[i] = connect(version, running.Config(cluster.Admin))
			}
		})
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return servers
}

type play struct {
	*script
	*server
}

type transcripts map[play][]answer

// playAll sends each script to each server once, a phase at a time.
func playAll(ctx context.Context, servers []*server, phases ...[]*script) transcripts {
	var (
		mu     sync.Mutex
		all    sync.WaitGroup
		played = transcripts{}
	)
	for _, s := range servers {
		all.Go(func() {
			for _, scripts := range phases {
				var group errgroup.Group
				group.SetLimit(scriptsAtOnce)
				for _, sc := range scripts {
					group.Go(func() error {
						answers := s.play(ctx, sc)
						mu.Lock()
						defer mu.Unlock()
						played[play{sc, s}] = answers
						return nil
					})
				}
				_ = group.Wait() // errors are in the answers
			}
		})
	}
	all.Wait()
	return played
}

func (p transcripts) facts(sc *script, servers ...*server) []facts {
	var all []facts
	for _, s := range servers {
		all = append(all, normalise(p[play{sc, s}]))
	}
	return all
}

// misfires finds the steps that did not test what they say, as when a typing
// error makes every server refuse alike.
func (p transcripts) misfires(sc *script, servers []*server) []string {
	var problems []string
	for _, s := range servers {
		for i, got := range p[play{sc, s}] {
			if got.err != nil {
				problems = append(problems, fmt.Sprintf("step %d on %s: %v", i+1, s.name, got.err))
			} else if s.name == cluster.Newest && (!sc.steps[i].expects(got.status) || got.body == absent) {
				problems = append(problems, fmt.Sprintf("step %d on %s: unexpected %d %.400s", i+1, s.name, got.status, fmt.Sprint(got.body)))
			}
		}
	}
	return problems
}

// ledger holds the docs' differences against those that were seen.
type ledger struct {
	shown map[string]bool // by id; has every id of the docs
	used  map[*excuse]bool
}

func newLedger(t *testing.T) *ledger {
	t.Helper()
	page, err := os.ReadFile(docsPage)
	if err != nil {
		t.Fatal(err)
	}
	l := &ledger{shown: map[string]bool{}, used: map[*excuse]bool{}}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|.+\\|.+\\|$").FindAllStringSubmatch(string(page), -1) {
		if _, twice := l.shown[row[1]]; twice {
			t.Errorf("%s lists %s twice", docsPage, row[1])
		}
		l.shown[row[1]] = false
	}
	return l
}

// judge returns the differences that the docs do not account for.
func (l *ledger) judge(sc *script, name string, got facts, reals []facts) []string {
	var found [][]mismatch
	for _, theirs := range reals {
		found = append(found, compare(got, theirs))
	}
	var problems []string
	for release, mismatches := range found {
		for _, m := range mismatches {
			id := ""
			agrees := func(others []mismatch) bool {
				return !slices.ContainsFunc(others, func(o mismatch) bool {
					return o.path == m.path || o.path == fmt.Sprintf("%d.status", m.step())
				})
			}
			if slices.ContainsFunc(found, agrees) {
				id = betweenReleases
			} else if i := slices.IndexFunc(sc.excuses, func(e *excuse) bool { return e.pattern.MatchString(m.String()) }); i >= 0 {
				id, l.used[sc.excuses[i]] = sc.excuses[i].id, true
			}
			if _, listed := l.shown[id]; listed {
				l.shown[id] = true
			} else if release == 0 || !slices.Contains(found[0], m) {
				problems = append(problems, fmt.Sprintf("%s (%s against %s) is not listed %s", m, name, releases[release], id))
			}
		}
	}
	return problems
}

// stale finds what is listed or excused, but did not happen.
func (l *ledger) stale(scripts []*script) []string {
	var problems []string
	for id, shown := range l.shown {
		if !shown {
			problems = append(problems, fmt.Sprintf("%s lists %s, which no case shows", docsPage, id))
		}
	}
	for _, sc := range scripts {
		for _, e := range sc.excuses {
			if !l.used[e] {
				problems = append(problems, fmt.Sprintf("nothing fits: differs %s %s", e.id, e.pattern))
			}
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}
