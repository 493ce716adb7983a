package observe

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/safetext"
)

// ErrNotConfined marks a caller for which no FlowSchema is written.
var ErrNotConfined = errors.New("no FlowSchema is written")

const (
	serviceAccounts = "system:serviceaccount:"
	flowControlPath = "/apis/flowcontrol.apiserver.k8s.io/v1/"
	// usualPrecedence is after all of Kubernetes' own schemas for the control plane, and before its two for everybody else.
	usualPrecedence = 1000
	// The seats and the shares of a server with the default settings.
	usualSeats, usualShares = 600, 245
)

// whyNotConfine returns "" for a user who may be confined.
func whyNotConfine(user string) string {
	account, isAccount := strings.CutPrefix(user, serviceAccounts)
	namespace, name, _ := strings.Cut(account, ":")
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(user, prefix) }
	switch {
	case user == "" || strings.Contains(user, "*") || user != safetext.Line(user) || isAccount && (namespace == "" || name == ""):
		return "that is not the name of one user"
	case isAccount && namespace == "kube-system":
		return "the control plane's own controllers are among the service accounts of kube-system"
	case !isAccount && slices.ContainsFunc([]string{"system:", "eks:", "kube-apiserver", "aksService", "masterclient"}, hasPrefix):
		return "it is part of the control plane or of the nodes, which must never wait behind a limit of ours"
	}
	return ""
}

// CheckConfinable refuses the control plane's own users.
func CheckConfinable(user string) error {
	if why := whyNotConfine(user); why != "" {
		return fmt.Errorf("%w for %q: %s", ErrNotConfined, user, why)
	}
	return nil
}

// confinement is what the manifests are filled in with.
type confinement struct {
	Name, Subject, LeaseLevel string
	Notes, Warnings           []string
	Shares                    int
	// The schema for leases comes just before the one for all else.
	LeasePrecedence, Precedence int32
}

// FlowSchema watches for a time, and returns manifests that give one user a small priority level of its own.
// The warnings are also among their comments.
func (o *Observer) FlowSchema(ctx context.Context, length time.Duration, user string) (_ []byte, warnings []string, _ error) {
	if err := CheckConfinable(user); err != nil {
		return nil, nil, err
	}
	u, w, err := o.usage(ctx, length, nil)
	if err != nil {
		return nil, nil, err
	}
	var schemas flowcontrolv1.FlowSchemaList
	var levels flowcontrolv1.PriorityLevelConfigurationList
	unread := errors.Join(o.getJSON(ctx, flowControlPath+"flowschemas", &schemas), o.getJSON(ctx, flowControlPath+"prioritylevelconfigurations", &levels))
	server := flowSettings{schemas: schemas.Items, levels: levels.Items, replicas: len(o.replicas)}
	if w.metrics != nil {
		server.cpus = w.metrics.total(metricCPULimit)
		server.nominalSeats = w.metrics.sumBy(metricNominalSeats, func(l labels) string { return l["priority_level"] })
	}
	caller := bench.Caller{User: user}
	if at := slices.IndexFunc(u.Callers, func(c bench.Caller) bool { return c.User == user }); at >= 0 {
		caller = u.Callers[at]
	}
	c, err := server.confine(caller)
	if err != nil {
		return nil, nil, err
	}
	if unread != nil || len(server.nominalSeats) == 0 {
		c.Warnings = append(c.Warnings, "the default settings are assumed. The real ones take the rights to get /metrics, "+
			"and to list flowschemas and prioritylevelconfigurations.")
	}
	var text bytes.Buffer
	err = manifests.Execute(&text, c)
	return text.Bytes(), c.Warnings, err
}

func (o *Observer) getJSON(ctx context.Context, path string, into any) error {
	body, err := o.client.Get(ctx, path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// flowSettings is what could be read of a server's flow control. nominalSeats and cpus are one replica's.
type flowSettings struct {
	schemas      []flowcontrolv1.FlowSchema
	levels       []flowcontrolv1.PriorityLevelConfiguration
	nominalSeats map[string]float64
	cpus         float64
	replicas     int
}

// totals gives the server's seats, and the shares of all its levels but one.
func (f flowSettings) totals(except string) (seats, shares float64) {
	for _, l := range f.levels {
		if l.Spec.Limited == nil || l.Spec.Limited.NominalConcurrencyShares == nil {
			continue
		}
		// Each level's seats were rounded up, by a half on average.
		seats += max(f.nominalSeats[l.Name]-0.5, 0)
		if l.Name != except {
			shares += float64(*l.Spec.Limited.NominalConcurrencyShares)
		}
	}
	if seats == 0 || shares == 0 {
		return usualSeats, usualShares
	}
	return seats, shares
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (f flowSettings) confine(caller bench.Caller) (confinement, error) {
	account, isAccount := strings.CutPrefix(caller.User, serviceAccounts)
	// The hash keeps apart users whose names differ only in what a name may not hold.
	hash, word := sha256.Sum256([]byte(caller.User)), safetext.Cut(notInName.ReplaceAllString(strings.ToLower(account), "-"), 36)
	c := confinement{
		Name:    notInName.ReplaceAllString(fmt.Sprintf("confine-%s-%x", word, hash[:3]), "-"),
		Subject: fmt.Sprintf("{kind: User, user: {name: %+q}}", caller.User), LeaseLevel: "global-default", Precedence: usualPrecedence,
	}
	if isAccount {
		c.LeaseLevel = "workload-low"
	}
	if caller.PriorityLevel == exempt {
		return c, fmt.Errorf("%w for %q: it is exempt from flow control, as system:masters is; give it other credentials", ErrNotConfined, caller.User)
	}
	if caller.PriorityLevel != "" && caller.PriorityLevel != c.Name {
		c.LeaseLevel = caller.PriorityLevel
	}
	for _, s := range f.schemas {
		switch {
		case s.Name == c.Name:
			c.Precedence = min(c.Precedence, s.Spec.MatchingPrecedence)
		case s.Name == c.Name+"-leases":
			c.LeaseLevel = s.Spec.PriorityLevelConfiguration.Name
		case slices.Contains(caller.FlowSchemas, s.Name) && s.Name != "probes" && !strings.HasSuffix(s.Name, "leader-election"):
			c.Precedence = min(c.Precedence, s.Spec.MatchingPrecedence-1)
		}
	}
	if c.LeasePrecedence = c.Precedence - 1; c.LeasePrecedence < 2 {
		return c, fmt.Errorf("%w for %q: none can come before those that it matches now, %s", ErrNotConfined, caller.User, figure.Some(caller.FlowSchemas, 3))
	}
	// In a small level each request takes one seat. It gets a quarter of what it runs now, and at most half of the CPUs.
	wanted := caller.Running / float64(f.replicas) / 4
	if f.cpus > 0 {
		wanted = min(wanted, f.cpus/2)
	}
	seats, shares := f.totals(c.Name)
	c.Shares = max(int(wanted*shares/seats), 1)
	c.Notes = []string{fmt.Sprintf("Confines %+q. Apply it with kubectl apply -f, and undo it with kubectl delete -f.", caller.User)}
	if caller.PriorityLevel == "" {
		c.Warnings = []string{"none of its requests was seen, so check the name. It gets the smallest level that there can be."}
	} else {
		c.Notes = append(c.Notes, fmt.Sprintf("It had %s requests running on average, worth %s seats, in the level %+q: %s of all the work.",
			figure.ThreeDigits(caller.Running), figure.ThreeDigits(caller.Seats), caller.PriorityLevel, figure.Percent(100*caller.SeatShare)))
	}
	c.Notes = append(c.Notes, fmt.Sprintf("%d of %.0f shares give it %.0f of each replica's %.0f or so seats. Its other requests wait, or get a 429.",
		c.Shares, shares+float64(c.Shares), math.Ceil(seats*float64(c.Shares)/(shares+float64(c.Shares))), seats))
	return c, nil
}

var manifests = template.Must(template.New("").Parse(`{{range .Notes}}# {{.}}
{{end}}{{range .Warnings}}# Warning: {{.}}
{{end -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: {{.Name}}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{.Shares}}
    lendablePercent: 0
    borrowingLimitPercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 50}
---
# Its leases stay outside that level, so that it does not lose an election.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{.Name}}-leases
spec:
  matchingPrecedence: {{.LeasePrecedence}}
  priorityLevelConfiguration: {name: {{printf "%+q" .LeaseLevel}}}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{{.Subject}}]
      resourceRules:
        - {verbs: [get, create, update, patch], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: ["*"]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{.Name}}
spec:
  matchingPrecedence: {{.Precedence}}
  priorityLevelConfiguration: {name: {{.Name}}}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects: [{{.Subject}}]
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
`))
