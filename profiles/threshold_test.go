package profiles

import (
	"strings"
	"testing"
)

func TestThresholdsOnTimingsRatesAndMemory(t *testing.T) {
	base := mustParse(t, minimal+"    - {name: operators, informers: config}\n")
	for text, want := range map[string]string{
		"clients=operators,timing=sync,p99=5s":   "",
		"timing=staleness,max=1s":                "",
		"achieved=95%,verb=get":                  "",
		"serverPeakMemory=2Gi,stage=main":        "",
		"p99=2s,failed=1%,abort=true":            "",
		"serverPeakMemory=2Gi,abort=true":        "",
		"timing=synk,p99=1s":                     `did you mean "sync"?`,
		"clients=app,timing=sync,p99=1s":         "no selected group has a behaviour",
		"timing=sync":                            "sets no limit",
		"timing=sync,failed=1%":                  "a timing takes only",
		"timing=sync,p99=1s,stage=main":          "by nothing else",
		"objects=config,p99=1s":                  "needs timing",
		"objects=confg,timing=ready,p99=1s":      `unknown set "confg"`,
		"achieved=101%":                          "above the limit of 100",
		"serverPeakMemory=2Gi,clients=operators": "narrowed only by stage",
		"timing=sync,p99=1s,abort=true":          "abort: works only with",
		"achieved=95%,abort=true":                "abort: works only with",
		"missedEvents=0,abort=true":              "abort: works only with",
		"abort=true":                             "sets no limit",
	} {
		threshold, err := ParseThreshold(text)
		var with *Profile
		if err == nil {
			with, err = base.With(Overrides{Thresholds: []Threshold{threshold}})
		}
		switch {
		case (err == nil) != (want == ""), err != nil && !strings.Contains(err.Error(), want):
			t.Errorf("%s: got %v, want a mention of %q", text, err, want)
		case err == nil && (len(with.Spec.Thresholds) != 1 || len(with.Warnings()) > 0):
			t.Errorf("%s: got %+v and the warnings %q", text, with.Spec.Thresholds, with.Warnings())
		}
	}
}

func TestAPresetPassesAbortOn(t *testing.T) {
	if got := mustParse(t, minimal+"  thresholds: [{preset: upstream-slo, abort: true}]").Spec.Thresholds; len(got) != 1 || !got[0].Abort {
		t.Errorf("got %+v", got)
	}
}

func TestAGroupIsWarnedOnlyOfTheStagesInWhichItSends(t *testing.T) {
	text := strings.Replace(minimal, "duration: 30s", "stages: [{name: a, duration: 1s}, {name: b, duration: 1s, scale: 100}]", 1)
	if all, inA := mustParse(t, text).Warnings(), mustParse(t, text+"      stages: [a]\n").Warnings(); len(all) != 1 || len(inA) != 0 {
		t.Errorf("in both stages: %q; in the light one: %q", all, inA)
	}
}

func TestAPresetSetsNoLimitOnDeleteCollection(t *testing.T) {
	text := strings.Replace(minimal, "verb: get", "verb: deletecollection", 1) + "  thresholds: [upstream-slo]"
	wantEqual(t, len(mustParse(t, text).Spec.Thresholds), 0)
}
