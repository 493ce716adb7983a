package cli

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

func newFlagSet() *pflag.FlagSet { return pflag.NewFlagSet("", pflag.ContinueOnError) }

// FuzzSettings holds that a setting of ab or sweep changes one flag, and that a label is only text.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"qps=5", "params.a=b=c", "--label= k = v", "n=web"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseSetting("vary", text); err == nil {
			if variant, err := newRunFlags(newFlagSet()).with(s); err == nil {
				check.Equal(t, "flags changed", variant.set.NFlag(), 1)
				check.Equal(t, "it is a parameter", variant.set.Changed("set"), strings.HasPrefix(s.name, paramPrefix))
			}
		}
		labels, _ := parseLabels([]string{text})
		for key, value := range labels {
			if strings.ContainsFunc(key+value, unicode.IsControl) {
				t.Errorf("a label holds a control character: %q", text)
			}
		}
	})
}

// FuzzVary holds that a sweep has every combination, within its limit, with a value for each flag.
func FuzzVary(f *testing.F) {
	f.Add("qps=5,10, 20", "params.size=1Ki,2Ki")
	f.Add("server=https://a,https://me:secret@b", "-n=a")
	f.Fuzz(func(t *testing.T, first, second string) {
		names, points, err := (&sweepOptions{vary: []string{first, second}}).combinations()
		if err != nil {
			return
		}
		values := func(text string) int {
			_, list, _ := strings.Cut(text, "=")
			return strings.Count(list, ",") + 1
		}
		check.Equal(t, "points", len(points), min(values(first)*values(second), maxPoints))
		check.Equal(t, "a flag is varied twice", names[0] == names[1], false)
		for _, point := range points {
			check.Equal(t, "a point's flags", [2]string{point[0].name, point[1].name}, [2]string(names))
		}
	})
}

// FuzzRule holds that an accepted rule gates something, with tolerances that can be exceeded and that read back as they were.
func FuzzRule(f *testing.F) {
	f.Add("all", "10%", "1")
	f.Add("P99,goodput", "0", "0.5")
	f.Add("", "NaN%", "Inf")
	f.Fuzz(func(t *testing.T, gates, tolerance, points string) {
		flags := newFlagSet()
		rule := addRuleFlags(flags)
		if errors.Join(flags.Set("gate", gates), flags.Set("tolerance", tolerance), flags.Set("share-tolerance", points), rule.Check(5, 5)) != nil {
			return
		}
		if len(rule.Gates) == 0 || !(min(rule.Tolerance, rule.ShareTolerance) >= 0 && max(rule.Tolerance, rule.ShareTolerance) < 100) {
			t.Fatalf("accepted %+v", rule)
		}
		var again percentFlag
		check.Must(t, again.Set(flags.Lookup("tolerance").Value.String()))
		check.Equal(t, "the tolerance, read back", float64(again), rule.Tolerance)
	})
}

// FuzzShard holds that an accepted shard is one of its run's, and starts within the hour.
func FuzzShard(f *testing.F) {
	// This is ten minutes after the clock of synctest starts.
	f.Add("0/3", "2000-01-01T00:10:00Z")
	f.Add(" 2 / 3 ", "946685400")
	f.Fuzz(func(t *testing.T, shard, start string) {
		synctest.Test(t, func(t *testing.T) {
			var given shardFlags
			flags := newFlagSet()
			given.add(flags)
			check.Must(t, errors.Join(flags.Set("shard", shard), flags.Set("start-at", start)))
			s, err := given.parse(&runFlags{set: flags})
			if err != nil {
				return
			}
			if wait := time.Until(s.StartAt); s.Index < 0 || s.Index >= s.Count || s.Count > result.MaxShards || wait <= 0 || wait > longestWait+time.Second {
				t.Errorf("accepted %+v", s)
			}
		})
	})
}

// FuzzMoment holds that a time of --since or --until is on the day that was written, in its own zone.
func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"2025-06-01T09:00:00.5+02:00", " 2025-06-01 09:00z", "2025-06-01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if moment, err := parseMoment("--since", text); err == nil && text != "" && !strings.HasPrefix(strings.TrimSpace(text), moment.Format(time.DateOnly)) {
			t.Errorf("%q was read as %s", text, moment)
		}
	})
}

// FuzzGet holds that whatever get accepts only reads, and reads what was asked for.
func FuzzGet(f *testing.F) {
	f.Add("pods", "app=web", "")
	f.Add("configmap/a", "", "")
	f.Add("", "", "/readyz?verbose")
	f.Fuzz(func(t *testing.T, what, selector, raw string) {
		o := getOptions{flags: newLoadFlags(newFlagSet()), raw: raw, rate: 1, allNamespaces: what != "" && !strings.Contains(what, "/")}
		o.flags.target, o.selection.LabelSelector = "core", selector
		text, err := o.profile([]string{what})
		if err != nil {
			return
		}
		profile, err := profiles.Parse("get", text)
		check.Must(t, err)
		request := profile.Spec.Clients[0].Requests[0]
		check.Equal(t, "class", request.Verb.Class(), profiles.ClassRead)
		check.Equal(t, "path", request.Path, raw)
		if request.Verb == profiles.List {
			check.Equal(t, "selector", request.LabelSelector, selector)
		}
		for _, set := range profile.Spec.Objects {
			check.Equal(t, "the set exists already", set.Existing, true)
		}
	})
}
