package runner_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/bench/runner/oncore"
	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/profiles"
)

// brief returns a built-in profile, cut to a second.
func brief(name string) *profiles.Profile {
	profile, err := profiles.Load(name)
	if err == nil {
		profile, err = profile.With(profiles.Overrides{Duration: new(time.Second)})
	}
	if err != nil {
		log.Fatal(err)
	}
	return profile
}

func ExampleRun() {
	// For a cluster, the target is runner.Cluster(restConfig).
	result, err := runner.Run(context.Background(), oncore.Target(core.DefaultConfig()), brief("mixed"), runner.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := report.Write(io.Discard, result, report.Table); err != nil { // os.Stdout shows the summary
		log.Fatal(err)
	}
	totals := result.Runs[0].Totals
	fmt.Println(result.Outcome() == bench.Passed, totals.Failed, totals.Latency.Total.P99Ms > 0)
	// Output: true 0 true
}

// reads is a profile of gets, a tenth of a second long.
func reads() *profiles.Profile {
	profile, err := profiles.Parse("reads", []byte(`
apiVersion: cpload/v1
kind: LoadProfile
metadata: {name: reads}
spec:
  duration: 100ms
  objects: [{name: maps, resource: configmaps}]
  clients: [{name: readers, qps: -1, rate: 200, requests: [{verb: get, objects: maps}]}]`))
	if err != nil {
		log.Fatal(err)
	}
	return profile
}

func ExampleRunner_AB() {
	slow := core.DefaultConfig()
	slow.ServiceTime.Read = 100 * time.Millisecond
	comparison, err := new(runner.Runner).AB(context.Background(),
		runner.Setup{Label: "today", Target: oncore.Target(core.DefaultConfig()), Profile: reads()},
		runner.Setup{Label: "slower", Target: oncore.Target(slow), Profile: reads()},
		bench.DefaultRule())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(comparison.Verdict)
	// Output: regressed
}

func ExampleRunner_Sweep() {
	var points []runner.Point
	for _, scale := range []float64{1, 2} {
		profile, err := reads().With(profiles.Overrides{Scale: &scale})
		if err != nil {
			log.Fatal(err)
		}
		points = append(points, runner.Point{
			Values: []string{fmt.Sprint(scale)}, Setup: runner.Setup{Target: oncore.Target(core.DefaultConfig()), Profile: profile},
		})
	}
	sweep, err := new(runner.Runner).Sweep(context.Background(), []string{"scale"}, points)
	if err != nil {
		log.Fatal(err)
	}
	for _, point := range sweep.Points {
		fmt.Println(point.Values, point.Result.Profile.PeakRate())
	}
	// Output:
	// [1] 200
	// [2] 400
}

func ExampleRunner_Search() {
	// One seat that takes 100 ms serves ten reads a second, and refuses the rest.
	small := core.DefaultConfig()
	small.FlowControl.Mode, small.FlowControl.MaxRequestsInflight, small.ServiceTime.Read = "max-inflight", 1, 100*time.Millisecond
	profile, err := profiles.Parse("reads", []byte(`{apiVersion: cpload/v1, kind: LoadProfile, spec: {duration: 500ms,
  objects: [{name: maps, resource: configmaps}],
  clients: [{name: readers, qps: -1, rate: 4, arrivals: uniform, requests: [{verb: get, objects: maps}]}]}}`))
	if err != nil {
		log.Fatal(err)
	}
	search, err := new(runner.Runner).Search(context.Background(),
		runner.Setup{Target: oncore.Target(small), Profile: profile}, runner.Bounds{MaxRate: 64, Precision: 100})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(search.GaveWay, *search.Low <= 10 && 10 <= *search.High)
	// Output: rejections true
}
