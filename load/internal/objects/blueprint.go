package objects

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/variables"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

const (
	setLabel    = "cpload/set"
	bucketLabel = "cpload/bucket"
	numberLabel = "cpload/number"
	buckets     = 10

	definitions = "customresourcedefinitions.apiextensions.k8s.io"

	// maxAnnotationPayload leaves room under the server's 256 KiB for all annotations.
	maxAnnotationPayload = 250 << 10
	// payloadSpread is how much text the objects' payloads are cut from. Far apart,
	// neighbours in a list share nothing that gzip could find.
	payloadSpread = 1 << 20
)

// The variables that a blueprint puts in its template. The prefix keeps them apart from anything that a user wrote.
const (
	own          = "\x00"
	ownName      = own + "name"
	ownStem      = own + "stem"
	ownNamespace = own + "namespace"
	ownRun       = own + "run"
	ownSet       = own + "set"
	ownBucket    = own + "bucket"
	ownNumber    = own + "number"
	ownStamp     = own + "stamp"
	ownPayload   = own + "payload"
	ownNode      = own + "node"
)

func variable(name string) string { return "$(" + name + ")" }

func compile(document []byte) *variables.Template {
	return variables.Compile(document, func(name string) bool { return strings.HasPrefix(name, own) || variables.IsOurs(name) })
}

// blueprint makes the objects of one generated set. All that they share is worked out once.
type blueprint struct {
	spec     *Spec
	template *variables.Template
	renames  renames
	// copied says that the template is a stored object.
	copied bool
	// finishes follow the create of a standing object. status and unchanged are the bodies of two of them, or nil.
	finishes          []finish
	status, unchanged *variables.Template
	// text is what payloads are cut from.
	text string
}

// particulars is what sets one object apart.
type particulars struct {
	name, namespace, runID, set string
	n                           int
	pooled                      bool
	stamp                       Stamp
}

// Design works out how the set's objects are made. seed fixes their payloads.
func (s *Spec) Design(seed uint64) error {
	if err := s.checkShape(); err != nil {
		return err
	}
	draft, renamed, copied, err := s.draft()
	if err != nil {
		return fmt.Errorf("its template is malformed: %w", err)
	}
	if s.Size > maxAnnotationPayload && s.payloadPath() != dataPayloadPath {
		return errors.New("its size is over 250Ki, the most that fits in an annotation; lower it, or put the bulk in a template")
	}
	s.blueprint = &blueprint{spec: s, template: compile(draft), renames: renamed, copied: copied}
	if s.Type.String() == definitions {
		if s.group = gjson.GetBytes(draft, "spec.group").Str; s.group == "" || strings.Contains(s.suffix(0), "$(") {
			return errors.New("a definition needs a template with a spec.group, in which only parameters and $(object.index) may stand")
		}
	}
	if err := s.checkReferences(s.blueprint.template); err != nil {
		return err
	}
	if s.Size > 0 {
		s.blueprint.text = randomText(payloadSpread+int(s.Size), seed)
	}
	if s.Type.BuiltIn() {
		if _, err := typed(s.Type, s.Sample()); err != nil {
			return fmt.Errorf("its template is not a valid %s: %w%s", s.Type.Kind, err, typeHint(s.blueprint.template, err))
		}
	}
	return s.designFinishes(draft)
}

// Sample returns an object like those that a run will make.
func (s *Spec) Sample() []byte {
	return s.blueprint.make(sampleOf(0))
}

// Fingerprint differs between sets whose shapes, templates, or the parameters in them, do.
func (s *Spec) Fingerprint() string {
	made := append(s.blueprint.fill(compile([]byte(s.Template)), sampleOf(0)), s.Shape...)
	if s.KeepStatus {
		made = append(made, "status"...)
	}
	sum := sha256.Sum256(made)
	return hex.EncodeToString(sum[:8])
}

func sampleOf(n int) particulars {
	return particulars{name: "cpload", namespace: metav1.NamespaceDefault, runID: "sample", set: "sample", n: n, stamp: Stamp{ID: uint64(n)}}
}

// checkReferences makes sure that every $(sets.NAME.name) has an object to name.
func (s *Spec) checkReferences(template *variables.Template) error {
	for _, variable := range template.Names() {
		if name, is := variables.SetOf(variable); is && s.Others[name].Count < s.Others[name].Spread {
			return fmt.Errorf("$(%s) needs one of that set in each namespace; raise its count to %d", variable, s.Others[name].Spread)
		}
	}
	return nil
}

// NamesOthers reports whether the template refers to the objects of another set.
func (s *Spec) NamesOthers() bool {
	return slices.ContainsFunc(s.blueprint.template.Names(), func(variable string) bool {
		_, is := variables.SetOf(variable)
		return is
	})
}

// matching names the standing object that object n of another set refers to. The two are in the same namespace.
func (s *Spec) matching(runID string, n int) string {
	first := n % s.Spread
	inNamespace := (s.Count - first + s.Spread - 1) / s.Spread
	match := first + s.Spread*(n/s.Spread%inNamespace)
	return s.prefix(runID) + strconv.Itoa(match) + s.suffix(match)
}

func (s *Spec) prefix(runID string) string {
	if s.AsNodes {
		return strings.TrimSuffix(NodeName(runID, s.Group, 0), "0")
	}
	return kube.Name(runID, strconv.Itoa(cmp.Or(s.namesake, s).Index)+"-")
}

// suffix ends the name of object n. A definition's name must end in its group.
func (s *Spec) suffix(n int) string {
	if s.group == "" {
		return ""
	}
	return "." + variables.Replace(s.group, func(name string) (string, bool) {
		if param, is := variables.ParamOf(name); is {
			return s.Params[param].Text(), true
		}
		return strconv.Itoa(n), name == variables.ObjectIndex
	})
}

// FullName adds to a name the ending that the set's kind demands, which for a definition is its group.
func (s *Spec) FullName(name string) string { return name + s.suffix(0) }

const (
	stampPath       = "metadata.annotations." + wire.StampAnnotation
	dataPayloadPath = "data." + kube.PayloadKey
)

func (s *Spec) payloadPath() string {
	if name := s.Type.String(); name == "configmaps" || name == "secrets" {
		return dataPayloadPath
	}
	return "metadata.annotations." + kube.PayloadAnnotation
}

func (b *blueprint) make(p particulars) []byte { return b.fill(b.template, p) }

func (b *blueprint) fill(template *variables.Template, p particulars) []byte {
	return template.Fill(func(name string) (v variables.Value) {
		if param, is := variables.ParamOf(name); is {
			return variables.Value{Text: b.spec.Params[param].Text(), Bare: !b.spec.Params[param].IsText()}
		}
		if other, is := variables.SetOf(name); is {
			return variables.Value{Text: b.spec.Others[other].matching(p.runID, p.n)}
		}
		if kin, is := b.spec.kinName(name, p); is {
			return variables.Value{Text: kin}
		}
		switch name {
		case variables.ObjectIndex:
			return variables.Number(int64(p.n))
		case variables.WriteNumber:
			return variables.Number(int64(p.stamp.ID))
		case ownNumber:
			v.Text = numberOf(Object{p.n, p.pooled})
		case ownName, variables.ObjectName:
			v.Text = p.name
		case ownStem:
			v.Text = kube.Stem(p.name)
		case ownNamespace, variables.ObjectNamespace:
			v.Text = p.namespace
		case ownRun:
			v.Text = p.runID
		case ownSet:
			v.Text = p.set
		case ownBucket:
			v.Text = strconv.Itoa(p.n % buckets)
		case ownStamp:
			v.Text = p.stamp.String()
		case ownNode:
			v.Text = NodeName(p.runID, b.spec.Group, p.n%b.spec.Nodes)
		case ownPayload:
			v.Text = b.text[uint64(p.n)*40503%payloadSpread:][:b.spec.Size]
			if b.spec.Type.String() == "secrets" {
				v.Text = base64.StdEncoding.EncodeToString([]byte(v.Text))
			}
		}
		return v
	})
}

// typeHint explains the one way in which a variable makes a template invalid.
func typeHint(template *variables.Template, err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Type.Kind() == reflect.String && slices.ContainsFunc(template.Names(), variables.IsOurs) {
		return "; a variable that stands alone keeps its type, so put a letter before one that is a number"
	}
	return ""
}

// NodeName names the nth node of a group of node agents, which no real one is called.
func NodeName(runID string, group, n int) string {
	return kube.Name(runID, "g"+strconv.Itoa(group)+"-node-"+strconv.Itoa(n))
}

// Bare returns an object that has nothing but some metadata and the run's label.
func Bare(r kube.Resource, meta metav1.ObjectMeta, runID string) []byte {
	meta.Labels = labels.Merge(meta.Labels, labels.Set{kube.RunIDLabel: runID})
	object, _ := json.Marshal(metav1.PartialObjectMetadata{ // it has only strings
		TypeMeta:   metav1.TypeMeta{APIVersion: r.GVK().GroupVersion().String(), Kind: r.Kind},
		ObjectMeta: meta,
	})
	return object
}

func quote(s string) []byte {
	quoted, _ := json.Marshal(s) // a string always marshals
	return quoted
}

func randomText(length int, seed uint64) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz012345"
	source := rand.NewPCG(seed, 1)
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[source.Uint64()%uint64(len(alphabet))]
	}
	return string(text)
}
