package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/profiles"
	"github.com/cpload/kubectl-cpload/profiles/compose"
)

const (
	usualGetRate     = 10
	usualGetDuration = 10 * time.Second
	// usualChunkSize is kubectl's.
	usualChunkSize = 500
)

type getOptions struct {
	flags  *runFlags
	output outputFlags

	selection              profiles.Selection
	raw                    string
	rate                   float64
	concurrency, chunkSize int

	allNamespaces, cached, printProfile bool
}

func (a *app) getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get TYPE[/NAME]",
		Short: "Read something over and over, with no profile",
		Long: `Read an object, a list or a path over and over, as kubectl get would, and show the latency.

It only reads, and creates nothing. It sends 10 requests a second for 10 seconds unless told
otherwise, and has no QPS limit unless given one. The target, the question before a cluster is
loaded and the exit codes are those of run.`,
		Example: `  kubectl cpload get pods -A --rate 200
  kubectl cpload get configmap/kube-root-ca.crt -n default --concurrency 16 --duration 30s
  kubectl cpload get --raw /readyz --threshold p99=50ms`,
		Args:              takes(0, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	o := &getOptions{flags: newLoadFlags(flags)}
	flags.Lookup("repeat").Usage = "run this many times"
	flags.Lookup("duration").Usage = "how long to read for (default 10s)"
	flags.Lookup("qps").Usage = "the client's QPS limit (default: none)"
	flags.Lookup("namespace").Usage = "the namespace to read in (default: the context's)"
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "list across all namespaces")
	flags.StringVarP(&o.selection.LabelSelector, "selector", "l", "", "label `selector` of the list, such as app=web")
	flags.StringVar(&o.selection.FieldSelector, "field-selector", "", "field `selector` of the list, such as spec.nodeName=node-1")
	flags.IntVar(&o.chunkSize, "chunk-size", usualChunkSize, "objects in each page of a list; 0 asks for all at once")
	flags.StringVar(&o.raw, "raw", "", "get this `path` in place of a TYPE")
	flags.Float64Var(&o.rate, "rate", usualGetRate, "requests a second, however slowly they are answered")
	flags.IntVar(&o.concurrency, "concurrency", 0, "requests to keep in flight, in place of a rate")
	flags.BoolVar(&o.cached, "cached", false, "read from the server's cache, with resourceVersion=0")
	flags.BoolVar(&o.printProfile, "print-profile", false, "print the profile that this stands for, and stop")
	o.output.add(cmd, new(bench.Result))
	cmd.RunE = action(func(ctx context.Context, args []string) error { return a.get(ctx, args, o) })
	return cmd
}

func (a *app) get(ctx context.Context, args []string, o *getOptions) error {
	text, err := o.profile(args)
	if err != nil {
		return err
	}
	source := &profiles.Source{Name: "the flags", Text: text}
	if o.printProfile {
		profile, err := o.flags.apply(source)
		if err == nil {
			text, err = compose.Write(profile, nil)
		}
		if err == nil {
			err = a.write(text)
		}
		return err
	}
	if err := o.output.check(); err != nil {
		return err
	}
	setup, err := a.newSetup(o.flags, source)
	if err != nil {
		return err
	}
	setup.Quick = true
	return carryOut(a, o.flags, &o.output, func(r *runner.Runner) (*bench.Result, error) { return r.Run(ctx, setup) })
}

// profile returns the text of the one that the flags stand for.
func (o *getOptions) profile(args []string) ([]byte, error) {
	resource, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if err := o.check(resource, name); err != nil {
		return nil, err
	}
	request := profiles.Request{Verb: profiles.Get, Path: o.raw}
	var sets []profiles.ObjectSet
	if o.raw == "" {
		namespace, err := o.namespace()
		if err != nil {
			return nil, err
		}
		set := profiles.ObjectSet{Name: "objects", Resource: resource, Existing: true, Namespace: namespace, Count: 1}
		if request.Objects = set.Name; name != "" {
			set.Names = []string{name}
		} else {
			request.Verb, request.Limit, request.Selection = profiles.List, o.chunkSize, o.selection
		}
		if o.allNamespaces {
			request.Scope = profiles.ClusterScope
		}
		if o.cached {
			request.Read = profiles.Cached
		}
		sets = append(sets, set)
	}
	group := profiles.Group{Name: "get", QPS: -1, Concurrency: o.concurrency, Requests: []profiles.Request{request}}
	if o.concurrency == 0 {
		group.Rate, group.Arrivals = profiles.Rate(o.rate), profiles.Uniform
	}
	group.HTTP2, group.Gzip, group.Count = true, true, len(o.flags.load.Endpoints) // a client for each replica
	if o.concurrency > 0 && o.concurrency < group.Count {
		return nil, usagef("--concurrency %d cannot reach %d endpoints; raise it", o.concurrency, group.Count)
	}
	text, err := compose.Write(&profiles.Profile{Metadata: profiles.Metadata{Name: "get"}, Spec: profiles.Spec{
		Objects: sets, Clients: []profiles.Group{group}, Duration: usualGetDuration, Drain: usualGetDuration,
	}}, nil)
	if err != nil {
		return nil, usagef("%s", inTermsOfFlags(err))
	}
	return text, nil
}

var flagOfField = map[string]string{
	"resource": "TYPE", "names": "NAME", "path": "--raw", "rate": "--rate", "concurrency": "--concurrency",
	"limit": "--chunk-size", "labelSelector": "--selector", "fieldSelector": "--field-selector",
}

// inTermsOfFlags rewords the problems of a profile for a user who wrote none.
func inTermsOfFlags(err error) error {
	invalid, ok := errors.AsType[*strictyaml.Error](err)
	if !ok {
		return err
	}
	var problems strictyaml.Problems
	for _, p := range invalid.Problems {
		field := strings.TrimSuffix(p.Path[strings.LastIndexByte(p.Path, '.')+1:], "[0]")
		problems.Addf(cmp.Or(flagOfField[field], field), "%s", p.Message)
	}
	return problems.In("")
}

// namespace is empty for all of them.
func (o *getOptions) namespace() (string, error) {
	given, err := o.flags.cluster.namespace()
	if err != nil || given != "" || o.allNamespaces {
		return given, err
	}
	chosen, err := o.flags.chooseCluster()
	if chosen == nil {
		return metav1.NamespaceDefault, err
	}
	return cmp.Or(chosen.home, metav1.NamespaceDefault), nil
}

func (o *getOptions) check(resource, name string) error {
	given := o.flags.set.Changed
	first := func(names ...string) string {
		if i := slices.IndexFunc(names, given); i >= 0 {
			return "--" + names[i]
		}
		return ""
	}
	forLists := first("all-namespaces", "selector", "field-selector", "chunk-size")
	switch {
	case (resource == "") == (o.raw == ""):
		return usagef("say what to read: a TYPE such as pods, a TYPE/NAME, or --raw PATH")
	case strings.Contains(resource, ",") || strings.Contains(name, "/"):
		return usagef("get reads one TYPE or one TYPE/NAME; for a mix, start a profile with --print-profile")
	case o.raw != "" && cmp.Or(forLists, first("cached")) != "":
		return usagef("%s does not apply to --raw; put it in the path's query", cmp.Or(forLists, "--cached"))
	case name != "" && forLists != "":
		return usagef("%s is for a list, so it excludes a NAME", forLists)
	case o.allNamespaces && given("namespace"):
		return usagef("-A and -n name different places; pass one of them")
	case given("rate") && given("concurrency"):
		return usagef("--rate and --concurrency are two ways to set the load; pass one of them")
	case !(o.rate > 0) || given("concurrency") && o.concurrency < 1:
		return usagef("--rate and --concurrency must be above zero")
	}
	return nil
}
