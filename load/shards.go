package load

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Shards are the processes that send the load for a session from [Plan.NewHost].
type Shards interface {
	// Start is called when set-up is over, and returns the time at which to start. An error ends the run.
	Start(context.Context) (time.Time, error)
	// Collect is called once Start has succeeded, and returns a part for each shard
	// when all are done. When its context ends, it should stop them.
	Collect(context.Context) []result.Part
}

// NewHost returns the session that makes and removes the objects for count hosted
// shards. It sends no load: it shows life and reads the server's metrics.
func (p *Plan) NewHost(count int) (*Session, error) {
	if _, err := p.CheckDivision(count); err != nil {
		return nil, err
	}
	return p.newSession(kube.NewRunID(), shard.Host(count))
}

// RunShard is Run for a hosted shard. It calls start as a host calls [Shards.Start].
func (s *Session) RunShard(ctx context.Context, observer Observer, start func(context.Context) (time.Time, error)) (*result.Run, error) {
	return s.run(ctx, observer, start, nil)
}

// RunHost is Run for a session from [Plan.NewHost]. It returns the whole run.
func (s *Session) RunHost(ctx context.Context, observer Observer, shards Shards) (*result.Run, error) {
	return s.run(ctx, observer, shards.Start, shards.Collect)
}

// Gather is Merge for a host, whose own Run brings the server's figures. It also
// names the FlowSchemas, which the shards have no right to list. [Session.RunHost] calls it.
func (s *Session) Gather(ctx context.Context, own *result.Run, parts []result.Part) *result.Run {
	whole := result.Add(own, parts)
	s.nameFlows(ctx, whole)
	whole.Finish(s.plan.Profile)
	return whole
}

// runID is the same in each shard of a run, and differs for any other.
func (p *Plan) runID() string {
	s := p.checked.Shard
	switch {
	case s == nil:
		return kube.NewRunID()
	case s.RunID != "":
		return s.RunID
	}
	spec, _ := json.Marshal(p.checked.Profile) // it is valid, so it can be written
	sum := sha256.Sum256(fmt.Appendf(spec, "%d/%d", s.Count, s.StartAt.UnixNano()))
	return kube.RunIDFrom(base32.StdEncoding.EncodeToString(sum[:]))
}

// Grant is rights in one namespace or, without one, cluster-wide.
type Grant struct {
	Namespace string
	Rules     []rbacv1.PolicyRule
}

// ShardRights returns all that a hosted shard needs, beyond the discovery that every user has.
func (s *Session) ShardRights() (grants []Grant) {
	rules := s.plan.ShardRules(s.Namespaces())
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		grants = append(grants, Grant{namespace, rules[namespace]})
	}
	return grants
}
