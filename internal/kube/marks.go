package kube

import (
	"crypto/rand"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// RunIDLabel is on everything that a run makes.
	RunIDLabel = "cpload/run-id"
	// OwnerLabel holds the name of a run's workload, on all that the workload's selector selects.
	OwnerLabel = "cpload/owner"
	// PayloadKey holds the padding in the data of a ConfigMap or a Secret.
	PayloadKey = "payload"
	// PayloadAnnotation holds the padding of any other kind.
	PayloadAnnotation = "cpload/payload"
	// AlivePrefix begins the suffix of the object by which a run shows that it is alive.
	AlivePrefix = "alive-"
	// FieldManager is how clean-up tells a run's own sign of life from someone else's change.
	FieldManager = "cpload"
)

var runIDForm = regexp.MustCompile(`^r[a-z2-7]{9}$`)

// NewRunID returns a random ID.
func NewRunID() string { return RunIDFrom(rand.Text()) }

// RunIDFrom makes an ID of base32 text. Starting with a letter keeps it from being read as a number in YAML.
func RunIDFrom(base32 string) string { return "r" + strings.ToLower(base32[:9]) }

// IsRunID reports whether text has the form of an ID.
func IsRunID(text string) bool { return runIDForm.MatchString(text) }

// KeptName is that of the object which says that a run's others were left on purpose.
func KeptName(runID string) string { return Name(runID, "kept") }

// Name returns the name of one of a run's objects.
func Name(runID, suffix string) string { return "cpload-" + runID + "-" + suffix }

// Stem returns the name of one of a run's objects without the group in which a definition's must end.
func Stem(name string) string {
	stem, _, _ := strings.Cut(name, ".")
	return stem
}

// runSelector selects the objects of one run or, without an ID, of any run.
func runSelector(runID string) string { return strings.TrimSuffix(RunIDLabel+"="+runID, "=") }

// ownerOf returns the run that made an object, or "" if none did, or if runID names another.
// A label can be copied, and an extension server may ignore a selector, so the name must agree.
func ownerOf(object *metav1.ObjectMeta, runID string) string {
	owner := object.Labels[RunIDLabel]
	if runID != "" && owner != runID || !strings.HasPrefix(object.Name, Name(owner, "")) {
		return ""
	}
	return owner
}
