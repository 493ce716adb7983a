package plan

import (
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/load/result"
)

// Options adjust how a profile is run. Workers are sent them as JSON, so an option reaches
// them unless its tag says that it belongs to this process alone.
type Options struct {
	// Namespace is an existing namespace to work in. Empty makes the profile's own.
	Namespace string `json:",omitzero"`
	// AllowUnsafe permits objects that could run containers, provision resources or
	// change how the cluster treats others.
	AllowUnsafe bool `json:",omitzero"`
	// NoScheduler says that nothing on the target would put pods on a Node, so that node agents may register some.
	NoScheduler bool `json:",omitzero"`
	// Shard, if not nil, has each session send only that part of the load.
	Shard *result.Shard `json:"-"`
	// Contexts holds the configuration of each context that the profile's groups name.
	Contexts map[string]*rest.Config `json:"-"`
	// NoScrape leaves the server's /metrics alone, and Run.Server empty.
	NoScrape bool `json:",omitzero"`
	// ScrapeInterval is the time between scrapes in a measured stage. Zero is 2 s, or longer in a long run.
	ScrapeInterval time.Duration `json:",omitzero"`
	// ProfileDir is a folder for the server's pprof profiles of each measured stage. Empty takes none.
	ProfileDir string `json:"-"`
	// SharedProcess says that the target runs in this process, whose CPU time so says nothing of the generator.
	SharedProcess bool `json:",omitzero"`
	// Version goes in the User-Agent.
	Version string `json:",omitzero"`
	// Transport is the HTTP client to send the load with. Empty is the builtin one, wherever it can serve.
	Transport result.Transport `json:",omitzero"`
	// Keep leaves the standing objects on the server, for later runs to reuse.
	Keep bool `json:"-"`
	// Reuse is the ID of a run that has kept its objects. The load works on those, and leaves them.
	Reuse string `json:",omitzero"`
	// Endpoints are the addresses of the cluster's replicas, among which the clients are dealt.
	Endpoints []string `json:",omitzero"`
	// Verify checks the run's own traffic against the API's guarantees, and fills Run.Consistency.
	Verify bool `json:",omitzero"`
}
