package load

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/profiles"
)

// contactPatience is how long the first request may take.
const contactPatience = 30 * time.Second

// Options adjust how a profile is run.
type Options struct {
	// Namespace is an existing namespace to work in. Empty makes the profile's own.
	Namespace string
	// AllowUnsafe permits objects that could run containers, provision resources or
	// change how the cluster treats others.
	AllowUnsafe bool
	// NoScheduler says that nothing on the target would put pods on a Node, so that node agents may register some.
	NoScheduler bool
	// Shard, if not nil, has each session send only that part of the load.
	Shard *Shard
	// Contexts holds the configuration of each context that the profile's groups name.
	Contexts map[string]*rest.Config
	// NoScrape leaves the server's /metrics alone, and Run.Server empty.
	NoScrape bool
	// ProfileDir is a folder for the server's pprof profiles of each measured stage. Empty takes none.
	ProfileDir string
	// SharedProcess says that the target runs in this process, whose CPU time so says nothing of the generator.
	SharedProcess bool
	// Version goes in the User-Agent.
	Version string
}

// Plan is a profile that has been checked against a server. Its fields say what
// running it will do.
type Plan struct {
	// Server is the address, without any credentials.
	Server        string
	ServerVersion string
	// User is empty if the server does not say.
	User string
	// Namespaces is how many the run makes.
	Namespaces int
	Sets       []PlannedSet
	Clients    int
	// Watches leaves out those of the Behaviours.
	Watches    int
	Behaviours []PlannedBehaviour
	// PeakRate is the open loops' requests a second at their height, and
	// PeakConcurrency the closed loops' requests in flight.
	PeakRate        float64
	PeakConcurrency int
	// UpkeepRate is the unmeasured requests a second that pools add to PeakRate
	// when creates and deletes do not balance.
	UpkeepRate float64
	// StoredBytes estimates the objects at their most, and WrittenBytes all that
	// is written to storage. UnboundedWrites says that a closed loop without a QPS
	// limit adds as much as the server will take.
	StoredBytes, WrittenBytes int64
	UnboundedWrites           bool
	Notes                     []Warning

	config  *rest.Config
	profile *profiles.Profile
	options Options
	stages  schedule
	sets    []*setPlan
	// leases says that the run may show life with a Lease.
	leases bool
}

// PlannedBehaviour is one thing that a group's clients do beside their mix of requests.
type PlannedBehaviour struct {
	Clients, Kind string
	Watches       int
}

// PlannedSet is what a plan does about one set of objects.
type PlannedSet struct {
	Name, Resource string
	Existing       bool
	ClusterScoped  bool
	// Count is the objects made before the load, and Pool the capacity for creates and deletes.
	Count, Pool int
	// Bytes estimates one object.
	Bytes int64
}

// Prepare checks that the server can be reached, has the profile's resources and
// grants every right that the run needs. It stores nothing there.
func Prepare(ctx context.Context, config *rest.Config, profile *profiles.Profile, options Options) (*Plan, error) {
	if err := profile.Validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrProfile, err)
	}
	if err := checkShard(options.Shard); err != nil {
		return nil, err
	}
	a, err := newAdmin(config, options.Version)
	if err != nil {
		return nil, err
	}
	defer a.conn.close()
	p := &Plan{
		Server: a.conn.base.String(),
		config: config, profile: profile, options: options, stages: newSchedule(profile.Spec.Stages),
	}
	for _, message := range profile.Warnings() {
		p.note("profile", "%s", message)
	}
	for _, step := range []func(context.Context, *admin) error{
		p.checkContexts, p.meet, p.planSets, p.checkNamespace, p.checkRights,
	} {
		if err := step(ctx, a); err != nil {
			return nil, err
		}
	}
	p.estimate()
	if shard := options.Shard; shard != nil {
		notes, err := p.CheckDivision(shard.Count)
		if err != nil {
			return nil, err
		}
		p.Notes = append(p.Notes, notes...)
	}
	return p, nil
}

func (p *Plan) note(code, format string, args ...any) {
	note := Warning{Code: code, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// checkContexts keeps a group from loading a cluster that nobody confirmed.
func (p *Plan) checkContexts(context.Context, *admin) error {
	for _, group := range p.profile.Spec.Clients {
		if group.Context == "" {
			continue
		}
		config, ok := p.options.Contexts[group.Context]
		if !ok {
			return fmt.Errorf("%w: clients %q use the context %q, which this target does not have; use `as` to give them an identity",
				ErrProfile, group.Name, group.Context)
		}
		if strings.TrimSuffix(config.Host, "/") != strings.TrimSuffix(p.config.Host, "/") {
			return fmt.Errorf("%w: clients %q use the context %q, which is on another server than %s; name one on the same cluster",
				ErrProfile, group.Name, group.Context, p.Server)
		}
	}
	return nil
}

// contact makes the first request, and says plainly why it failed.
func contact(ctx context.Context, a *admin) (serverVersion string, err error) {
	ctx, cancel := context.WithTimeout(ctx, contactPatience)
	defer cancel()
	var info version.Info
	_, err = a.do(ctx, request{method: http.MethodGet, path: "/version"}, decodeInto(&info, maxFrame))
	switch server := a.conn.base.String(); {
	case err == nil:
		return info.GitVersion, nil
	case failedWith(err, CauseUnauthorized):
		return "", fmt.Errorf("%s does not accept these credentials: %w; log in again, or choose another context", server, err)
	case failedWith(err, CauseConnection, CauseClientTimeout):
		return "", fmt.Errorf("cannot reach %s: %w; check the context and your network", server, err)
	default:
		return "", fmt.Errorf("%s refused to give its version: %w", server, err)
	}
}

// meet learns the server's version, and who it takes us for.
func (p *Plan) meet(ctx context.Context, a *admin) (err error) {
	if p.ServerVersion, err = contact(ctx, a); err != nil {
		return err
	}
	self := authenticationv1.SelfSubjectReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "authentication.k8s.io/v1", Kind: "SelfSubjectReview"},
	}
	// Servers before 1.28 do not answer this, and the run does not depend on it.
	if review(ctx, a, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &self) == nil {
		p.User = self.Status.UserInfo.Username
	}
	return nil
}

func (p *Plan) checkNamespace(ctx context.Context, a *admin) error {
	namespace := p.options.Namespace
	if namespace == "" {
		return nil
	}
	// The owner of a namespace often may not read the Namespace object itself.
	if _, err := a.get(ctx, namespaceResource.collection("")+"/"+namespace); failedWith(err, CauseNotFound) {
		return fmt.Errorf("the namespace %q does not exist; create it, or leave out -n to have namespaces made for the run", namespace)
	}
	return nil
}

// clientConfig returns the configuration of a group's nth client.
func (p *Plan) clientConfig(group profiles.Group, n int) *rest.Config {
	if group.Context != "" {
		return p.options.Contexts[group.Context]
	}
	if group.As == nil {
		return p.config
	}
	config := rest.CopyConfig(p.config)
	numbered := strings.NewReplacer("{n}", strconv.Itoa(n))
	config.Impersonate = rest.ImpersonationConfig{UserName: numbered.Replace(group.As.User)}
	for _, name := range group.As.Groups {
		config.Impersonate.Groups = append(config.Impersonate.Groups, numbered.Replace(name))
	}
	return config
}

// seed returns the seed of one named part of the run, so that changing one group leaves the others' arrivals alone.
func (p *Plan) seed(part string) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s", p.profile.Spec.Seed, part))
	return binary.BigEndian.Uint64(sum[:])
}
