package profiles

import (
	"math"
	"testing"
	"time"
)

func TestWith(t *testing.T) {
	p := mustParse(t, sampleText(t))
	got, err := p.With(Overrides{
		QPS: new(0.0), Burst: new(7), Scale: new(0.005), Duration: new(time.Second + 1),
		Thresholds: []Threshold{{Preset: UpstreamSLO, Verb: Get}},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := mustParse(t, edit(t, sampleText(t),
		"qps: 22.5", "qps: 5", "qps: -1", "burst: 7", "burst: 30", "burst: 7", "rate: 100", "rate: 0.5", "concurrency: 64", "concurrency: 1",
		"duration: 20s", "duration: 182ms", "duration: 30s", "duration: 273ms", "duration: 1m", "duration: 545ms1ns",
	)+"    - {verb: get, upstream: true, p99: 1s}\n")
	wantEqual(t, got, want)

	got.Spec.Clients[0].As.Groups[0], got.Spec.Clients[0].Requests[0].Weight, *got.Spec.Stages[1].RampTo = "changed", 99, 99
	wantEqual(t, p, mustParse(t, sampleText(t)))
}

func TestWithNamesTheFlag(t *testing.T) {
	for want, o := range map[string]Overrides{
		"--qps: must be a number":                  {QPS: new(math.NaN())},
		"--burst: must be at least 0":              {Burst: new(-1)},
		"--scale: must be above 0":                 {Scale: new(0.0), Duration: new(time.Second)},
		"--scale: spec.clients: 192000 requests":   {Scale: new(1000.0), QPS: new(1.0)},
		"--duration: must be at least 1ms":         {Duration: new(-time.Second)},
		"--duration: spec.stages[0].duration":      {Duration: new(time.Millisecond)},
		`--threshold: clients: unknown group "xy"`: {Thresholds: []Threshold{{Clients: "xy", Preset: UpstreamSLO}}},
	} {
		_, err := mustParse(t, sampleText(t)).With(o)
		wantError(t, err, want)
	}
}

func TestParseThreshold(t *testing.T) {
	for text, want := range map[string]Threshold{
		"p99=1s, class=Mutating":   {Class: ClassMutating, P99: new(time.Second)},
		"failed=1%":                {Failed: new(Percent(1))},
		"upstream-slo":             {Preset: UpstreamSLO},
		"upstream-slo,clients=app": {Preset: UpstreamSLO, Clients: "app"},
	} {
		got, err := ParseThreshold(text)
		if err != nil {
			t.Error(err)
		}
		wantEqual(t, got, want)
	}
	for text, want := range map[string]string{
		"":              "FIELD=VALUE",
		"p99<1s":        "FIELD=VALUE",
		"p99=1":         `--threshold "p99=1": p99: "1" has no unit`,
		"faild=1%":      `did you mean "failed"?`,
		"upstream":      `did you mean "upstream-slo"?`,
		"verb=get":      "sets no limit",
		"p99=1s,p99=2s": "given twice",
	} {
		_, err := ParseThreshold(text)
		wantError(t, err, want)
	}
}
