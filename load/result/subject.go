package result

import (
	"cmp"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Subject is the footprint of a program under test, which the run started behind a recording proxy.
type Subject struct {
	// Program is its file's name. Its arguments and its output may be secret, and are not kept.
	Program string         `json:"program"`
	Calls   []SubjectCall  `json:"calls"`
	Watches []SubjectWatch `json:"watches"`
	// Objects is how many the load wrote for it to work on. One that was written twice counts twice.
	Objects int64 `json:"objects"`
	// LoadSeconds and IdleSeconds are the lengths of those phases.
	LoadSeconds float64 `json:"loadSeconds"`
	IdleSeconds float64 `json:"idleSeconds"`
	// CallsPerObject and IdleCallsPerSecond count the calls that are work. They are nil if they were not measured.
	CallsPerObject     *float64 `json:"callsPerObject,omitempty"`
	IdleCallsPerSecond *float64 `json:"idleCallsPerSecond,omitempty"`
	// FlatCallsPerSecond is nil unless its busiest client worked at much the same rate in most seconds of the load.
	FlatCallsPerSecond *float64 `json:"flatCallsPerSecond,omitempty"`
	UnchangedWrites    int64    `json:"unchangedWrites"`
	// CPUSeconds and PeakMemoryBytes cover its whole life, with its children. They are nil if the system does not say.
	CPUSeconds      *float64 `json:"cpuSeconds,omitempty"`
	PeakMemoryBytes *int64   `json:"peakMemoryBytes,omitempty"`
}

// SubjectPhase is the part of a run in which a subject sent a call.
type SubjectPhase string

// The phases. PhaseLoad lasts until the subject has settled after it.
const (
	PhaseStartUp    SubjectPhase = "startup"
	PhaseUnmeasured SubjectPhase = "unmeasured"
	PhaseLoad       SubjectPhase = "load"
	PhaseIdle       SubjectPhase = "idle"
	PhaseCleanUp    SubjectPhase = "cleanup"
)

// SubjectRequest is what a subject asked for, without any name of an object or a namespace.
type SubjectRequest struct {
	// Verb is as in an audit log. Resource is like deployments.apps/status, or else a path.
	Verb     string `json:"verb"`
	Resource string `json:"resource"`
	// AllNamespaces and Selects are of a list or a watch. Selects is empty if it takes everything.
	AllNamespaces bool          `json:"allNamespaces,omitempty"`
	Selects       Selects       `json:"selects,omitempty"`
	MetadataOnly  bool          `json:"metadataOnly,omitempty"`
	Read          profiles.Read `json:"read,omitempty"`
	Limit         int32         `json:"limit,omitempty"`
	LaterPage     bool          `json:"laterPage,omitempty"`
	Apply         bool          `json:"apply,omitempty"`
	DryRun        bool          `json:"dryRun,omitempty"`
}

// Selects is how much a selector lets through.
type Selects string

// SelectsOne is one object, or one node's.
const (
	SelectsSome Selects = "some"
	SelectsOne  Selects = "one"
)

// IsElection reports whether the request is taken for leader election.
func (r SubjectRequest) IsElection() bool {
	return r.Resource == "leases.coordination.k8s.io" && r.Verb != "list" && r.Verb != "watch"
}

// IsWork leaves out watches and leader election.
func (r SubjectRequest) IsWork() bool { return r.Verb != "watch" && !r.IsElection() }

// Changes reports whether the request is one that changes an object that exists.
func (r SubjectRequest) Changes() bool { return (r.Verb == "update" || r.Verb == "patch") && !r.DryRun }

// SubjectCall counts alike requests that got one answer. Code 0 means that none came.
type SubjectCall struct {
	Phase SubjectPhase `json:"phase"`
	SubjectRequest
	Code  int   `json:"code"`
	Count int64 `json:"count"`
	// Bytes are those of the answers, as sent.
	Bytes int64 `json:"bytes"`
	// Unchanged is the writes that left their object as it was. Rewrites is those that changed
	// an object which the subject had changed several times already since the load ended.
	Unchanged int64 `json:"unchanged,omitempty"`
	Rewrites  int64 `json:"rewrites,omitempty"`
}

// SubjectWatch counts the watches of one resource and scope that the server accepted.
type SubjectWatch struct {
	SubjectRequest
	Opened int64 `json:"opened"`
	// MostOpen is how many were open at once.
	MostOpen int64 `json:"mostOpen"`
	Bytes    int64 `json:"bytes"`
}

// Work counts the calls of a phase that are work.
func (s *Subject) Work(phase SubjectPhase) (n int64) {
	for _, c := range s.Calls {
		if c.Phase == phase && c.IsWork() {
			n += c.Count
		}
	}
	return n
}

// Total works out the figures that follow from the calls.
func (s *Subject) Total() {
	s.UnchangedWrites, s.CallsPerObject, s.IdleCallsPerSecond = 0, nil, nil
	for _, c := range s.Calls {
		s.UnchangedWrites += c.Unchanged
	}
	if s.Objects > 0 {
		s.CallsPerObject = new(float64(s.Work(PhaseLoad)) / float64(s.Objects))
	}
	if s.IdleSeconds > 0 {
		s.IdleCallsPerSecond = new(float64(s.Work(PhaseIdle)) / s.IdleSeconds)
	}
}

// poolSubjects is nil if no run has one.
func poolSubjects(runs []Run) *Subject {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Subject == nil })
	if len(runs) == 0 {
		return nil
	}
	sum := &Subject{Program: runs[0].Subject.Program}
	for _, run := range runs {
		s := run.Subject
		sum.Objects += s.Objects
		sum.LoadSeconds += s.LoadSeconds
		sum.IdleSeconds += s.IdleSeconds
		if s.CPUSeconds != nil {
			sum.CPUSeconds = new(*cmp.Or(sum.CPUSeconds, new(float64)) + *s.CPUSeconds)
		}
		if s.PeakMemoryBytes != nil {
			sum.PeakMemoryBytes = new(max(*cmp.Or(sum.PeakMemoryBytes, new(int64)), *s.PeakMemoryBytes))
		}
	}
	sum.Calls = combine(runs, func(r Run) []SubjectCall { return r.Subject.Calls },
		func(c SubjectCall) SubjectCall {
			return SubjectCall{Phase: c.Phase, SubjectRequest: c.SubjectRequest, Code: c.Code}
		}, AddCalls)
	sum.Watches = combine(runs, func(r Run) []SubjectWatch { return r.Subject.Watches },
		func(w SubjectWatch) SubjectRequest { return w.SubjectRequest }, func(same []SubjectWatch) SubjectWatch {
			all := SubjectWatch{SubjectRequest: same[0].SubjectRequest}
			for _, w := range same {
				all.Opened, all.MostOpen, all.Bytes = all.Opened+w.Opened, max(all.MostOpen, w.MostOpen), all.Bytes+w.Bytes
			}
			return all
		})
	sum.Total()
	return sum
}

// AddCalls returns the sum of some, under the first one's name.
func AddCalls(calls []SubjectCall) (sum SubjectCall) {
	for _, c := range calls {
		sum.Phase, sum.SubjectRequest, sum.Code = calls[0].Phase, calls[0].SubjectRequest, calls[0].Code
		sum.Count += c.Count
		sum.Bytes += c.Bytes
		sum.Unchanged += c.Unchanged
		sum.Rewrites += c.Rewrites
	}
	return sum
}

// ByRequest groups calls by their verb and resource.
func ByRequest(calls []SubjectCall) [][]SubjectCall {
	return fold.By(calls, func(c SubjectCall) [2]string { return [2]string{c.Verb, c.Resource} })
}
