package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Plan is a profile that has been checked against a server.
type Plan struct {
	Options
	Config *rest.Config
	// Profile is the one that really runs: the given one, less what the configuration rules out.
	Profile *profiles.Profile
	Stages  schedule.Schedule
	Sets    []*objects.Spec

	Server, ServerVersion, User string
	// Namespaces is how many a run makes.
	Namespaces int
	// MayLease says that a run may show life with a Lease.
	MayLease bool
	Notes    []result.Warning
	Estimate
	Forecast Forecast

	byName map[string]*objects.Spec
	uses   map[*objects.Spec][]use
	// catalog is the server's discovery, and silent the groups that gave none.
	catalog kube.Catalog
	silent  []string
	// admitted has one of each set's objects as the server would store it.
	admitted map[*objects.Spec][]byte
	// serverNames has, for each endpoint, the name to expect in its certificate, or "" for its own.
	serverNames []string
	// keptAt is where the objects that are reused are described. It is nil without any.
	keptAt *kube.Place
}

// New stores nothing on the server.
func New(ctx context.Context, config *rest.Config, profile *profiles.Profile, options Options) (p *Plan, err error) {
	p = &Plan{Options: options, Config: config}
	if p.Profile, err = profile.With(profiles.Overrides{}); err != nil {
		return nil, fmt.Errorf("%w: %w", profiles.ErrUnfit, err)
	}
	if err := cmp.Or(options.checkShard(), options.checkKeeping()); err != nil {
		return nil, err
	}
	credentials.Withhold(p.Profile.Confidential()...)
	p.Verify = p.Verify || profile.Spec.Verify
	c, err := p.Connect(config)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	p.Server, p.Stages = c.Server, schedule.New(profile.Spec.Stages)
	for _, message := range profile.Warnings() {
		p.note("profile", "%s", message)
	}
	for _, step := range []func(context.Context, *kube.Client) error{
		p.checkContexts, p.identify, p.checkEndpoints, p.planSets, p.fitKept, p.checkHazards, p.checkNamespace, p.checkRights, p.checkPaths,
		p.checkListings, p.checkExisting, p.trySetUp, p.checkQuotas, p.checkSelectors, p.noteEffects, p.markControlled, p.forecast,
	} {
		if err := step(ctx, c); err != nil {
			return nil, err
		}
	}
	p.noteUncounted()
	if err := p.estimate(); err != nil {
		return nil, err
	}
	if options.Shard != nil {
		notes, err := p.CheckDivision(options.Shard.Count)
		if err != nil {
			return nil, err
		}
		p.Notes = append(p.Notes, notes...)
	}
	return p, nil
}

// Connect returns an unmeasured client.
func (p *Plan) Connect(config *rest.Config) (*kube.Client, error) {
	return kube.New(config, kube.UserAgent(p.Version, kube.SetupGroup))
}

func (p *Plan) note(code, format string, args ...any) {
	note := result.Warning{Code: code, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// checkContexts keeps a group from loading a cluster that nobody confirmed.
func (p *Plan) checkContexts(context.Context, *kube.Client) error {
	for i, group := range p.Profile.Spec.Clients {
		switch config := p.ClientConfig(group, 0); {
		case config == nil:
			return fmt.Errorf("%w: clients %q use the context %q, which this target does not have; use `as` to give them an identity",
				profiles.ErrUnfit, group.Name, group.Context)
		case strings.TrimSuffix(config.Host, "/") != strings.TrimSuffix(p.Config.Host, "/"):
			return fmt.Errorf("%w: clients %q use the context %q, which is on another server than %s; name one on the same cluster",
				profiles.ErrUnfit, group.Name, group.Context, p.Server)
		case config.DisableCompression:
			p.Profile.Spec.Clients[i].Gzip = false
		}
	}
	return nil
}

// identify learns the server's version, and who it takes us for.
func (p *Plan) identify(ctx context.Context, c *kube.Client) (err error) {
	if p.ServerVersion, err = c.Version(ctx); err == nil {
		p.User = c.User(ctx)
	}
	return err
}

func (p *Plan) checkNamespace(ctx context.Context, c *kube.Client) error {
	if p.Namespace == "" {
		return nil
	}
	// The owner of a namespace often may not read the Namespace object itself.
	if _, err := c.Get(ctx, kube.Namespaces.In("").Path()+"/"+p.Namespace); apierrors.IsNotFound(err) {
		otherwise := "name another"
		if slices.ContainsFunc(p.Profile.Spec.Objects, func(set profiles.ObjectSet) bool { return !set.Existing }) {
			otherwise = "leave out -n to have namespaces made for the run"
		}
		return fmt.Errorf("the namespace %q does not exist; create it, or %s", p.Namespace, otherwise)
	}
	return nil
}

// ClientConfig returns the configuration of a group's nth client.
func (p *Plan) ClientConfig(group profiles.Group, n int) *rest.Config {
	if group.Context != "" {
		return p.Contexts[group.Context]
	}
	if group.As == nil {
		return p.Config
	}
	config := rest.CopyConfig(p.Config)
	numbered := strings.NewReplacer("{n}", strconv.Itoa(n))
	config.Impersonate = rest.ImpersonationConfig{UserName: numbered.Replace(group.As.User)}
	for _, name := range group.As.Groups {
		config.Impersonate.Groups = append(config.Impersonate.Groups, numbered.Replace(name))
	}
	return config
}

// Seed returns the seed of one named part of the run, so that changing one group leaves the others' arrivals alone.
func (p *Plan) Seed(part string) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s", p.Profile.Spec.Seed, part))
	return binary.BigEndian.Uint64(sum[:])
}
