package runner

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Target is what a load is sent to: a [Cluster], or the bundled core from package oncore.
type Target interface {
	// Start returns the server for one run of a profile. With planning, the server is only asked what it serves.
	Start(ctx context.Context, profile *profiles.Profile, planning bool) (*Server, error)
}

// Server is a target that is ready for requests.
type Server struct {
	Config *rest.Config
	// About describes it in a result. The runner adds what the server says of itself.
	About bench.Target
	// Contexts holds the configuration of each context that a profile's groups name.
	Contexts map[string]*rest.Config
	// CleanupCommand, if not nil, returns the command with which a person removes what a run has left.
	CleanupCommand func(runID string) string

	// Stop is nil for a cluster. A server that has one runs in this process, is started anew for each
	// run so that none inherits another's history, and has nothing that its objects could harm.
	Stop func() error
	// Disposable says that its objects go when it stops.
	Disposable bool
	// Storage is where such a server keeps its objects, if that is outside this process.
	Storage []string
	// During, if not nil, runs from the start of the load until its context ends, with the drain.
	During func(context.Context, *load.Session)
}

// Start makes a server that is always there its own Target.
func (s *Server) Start(context.Context, *profiles.Profile, bool) (*Server, error) { return s, nil }

// Cluster returns the target that config leads to.
func Cluster(config *rest.Config) *Server {
	return &Server{Config: config, About: bench.Target{Kind: bench.Cluster}}
}

func (s *Server) inProcess() bool { return s.Stop != nil }

func (s *Server) cleanupCommand(runID string) string {
	if s == nil || s.CleanupCommand == nil {
		return ""
	}
	return s.CleanupCommand(runID)
}
