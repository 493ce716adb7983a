package kube

import (
	"crypto/rand"
	"regexp"
	"strings"
)

const (
	// RunIDLabel is on everything that a run makes.
	RunIDLabel = "cpload/run-id"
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
