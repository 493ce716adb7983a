// Package oncore makes the bundled core a target for the runner. It is the one place where the load generator meets the core.
package oncore

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Core is a target that starts a core in this process for each run, and injects its faults during the load.
type Core struct {
	Config core.Config
	// As is whom the run impersonates. The zero value is the core's own user, who may do anything.
	As rest.ImpersonationConfig

	// name keeps the keys on an external etcd apart from everyone else's.
	name string
}

// Target returns a core with these settings.
func Target(config core.Config) *Core { return &Core{Config: config} }

// usualNodes is how many stand-in nodes a core gets when it needs some.
const usualNodes = 10

// Start implements [runner.Target]. If the profile awaits pods, a core with no nodes is given some.
func (c *Core) Start(ctx context.Context, profile *profiles.Profile, planning bool) (*runner.Server, error) {
	config := c.Config
	if config.Nodes.Count == 0 && slices.ContainsFunc(profile.Spec.Objects, awaitsPods) {
		config.Nodes.Count = usualNodes
	}
	settings, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	target := &runner.Server{About: bench.Target{Kind: bench.Core, Modelled: config.Modelled(), Core: settings}, Disposable: config.Storage.DataDir == ""}
	if config.Storage.External() {
		if c.name == "" {
			c.name = "run-" + strings.ToLower(rand.Text()[:10])
		}
		config.Storage.Name, config.Storage.Disposable = c.name, true
		target.Storage = []string{strings.Join(config.Storage.Endpoints, ", "), "keys go under /cpload/" + c.name + "/, and are removed at the end"}
	}
	if planning {
		if config, err = forPlanning(ctx, config); err != nil {
			return nil, err
		}
	}
	server, err := core.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	target.Config, target.Stop = server.RESTConfig(), server.Close
	target.Config.Impersonate = c.As
	if len(config.Faults) > 0 {
		target.During = func(ctx context.Context, session *load.Session) { injectFaults(ctx, server, config.Faults, session) }
	}
	return target, nil
}

func awaitsPods(set profiles.ObjectSet) bool {
	named := cmp.Or(set.Resource, strings.ToLower(gjson.Get(string(set.Template), "kind").Str))
	return len(set.Await) > 0 && slices.Contains([]string{"pods", "pod", "po"}, named)
}

// forPlanning returns settings that serve what the run's core will, but write to no etcd that has yet to be confirmed.
func forPlanning(ctx context.Context, config core.Config) (core.Config, error) {
	if config.Storage.External() { // it must answer, and be no cluster's
		etcd, err := core.OpenEtcd(ctx, config.Storage)
		if err != nil {
			return config, err
		}
		defer etcd.Close()
	}
	if kept, _ := os.ReadDir(config.Storage.DataDir); len(kept) == 0 { // what cannot be read, the run reports
		config.Storage, config.Faults = core.DefaultConfig().Storage, nil
	}
	return config, nil
}

// injectFaults puts each fault on the run's timeline. It returns when ctx has ended, and the faults under way are undone.
func injectFaults(ctx context.Context, server *core.Server, faults []core.Fault, session *load.Session) {
	began := time.Now()
	lasted := make(chan time.Duration, 1)
	context.AfterFunc(ctx, func() { lasted <- time.Since(began) })
	server.RunFaults(ctx, func(event core.FaultEvent) {
		switch {
		case ctx.Err() != nil: // the run is over, and this is only the repair
		case event.Err != nil:
			session.AddWarning(result.Warning{Code: "fault-failed", Message: event.String()})
		default:
			session.AddEvent(result.Event{
				AtSeconds: time.Since(began).Seconds(), Kind: string(event.Action), Text: event.Text,
				EndsWatches: slices.Contains([]core.FaultAction{core.CloseWatches, core.ExpireHistory, core.StopMember}, event.Action),
			})
		}
	})
	end := <-lasted
	for _, fault := range faults {
		if fault.At > end {
			session.AddWarning(result.Warning{
				Code: "fault-not-reached", Message: fmt.Sprintf("the run ended before the fault %s at %s; lengthen it, or move the fault", fault.Action, fault.At),
			})
		}
	}
}
