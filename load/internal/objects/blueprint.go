package objects

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/variables"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

const (
	setLabel          = "cpload/set"
	bucketLabel       = "cpload/bucket"
	ownerLabel        = "cpload/owner"
	payloadAnnotation = "cpload/payload"
	buckets           = 10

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
	ownNamespace = own + "namespace"
	ownRun       = own + "run"
	ownSet       = own + "set"
	ownBucket    = own + "bucket"
	ownStamp     = own + "stamp"
	ownPayload   = own + "payload"
	ownNode      = own + "node"
)

func variable(name string) string { return "$(" + name + ")" }

// blueprint makes the objects of one generated set. All that they share is worked out once.
type blueprint struct {
	spec     *Spec
	template *variables.Template
	// text is what payloads are cut from.
	text string
}

// particulars is what sets one object apart.
type particulars struct {
	name, namespace, runID, set string
	n                           int
	stamp                       Stamp
}

// Design works out how the set's objects are made. seed fixes their payloads.
func (s *Spec) Design(seed uint64) error {
	draft, err := s.draft()
	if err != nil {
		return fmt.Errorf("its template is malformed: %w", err)
	}
	if s.Size > maxAnnotationPayload && s.payloadPath() != "data.payload" {
		return errors.New("its size is over 250Ki, the most that fits in an annotation; lower it, or put the bulk in a template")
	}
	s.blueprint = &blueprint{spec: s, template: variables.Compile(draft, func(name string) bool { return strings.HasPrefix(name, own) })}
	if s.Size > 0 {
		s.blueprint.text = randomText(payloadSpread+int(s.Size), seed)
	}
	if s.Type.BuiltIn() {
		if _, err := typed(s.Type, s.Sample()); err != nil {
			return fmt.Errorf("its template is not a valid %s: %w", s.Type.Kind, err)
		}
	}
	return nil
}

// Sample returns an object like those that a run will make.
func (s *Spec) Sample() []byte {
	return s.blueprint.make(particulars{name: "cpload", namespace: metav1.NamespaceDefault, runID: "sample", set: strconv.Itoa(s.Index)})
}

// draft returns the template with the run's own marks, as variables.
func (s *Spec) draft() ([]byte, error) {
	draft := []byte(cmp.Or(string(s.Template), defaultTemplate(s.Type)))
	var pasted metav1.ObjectMeta
	err := json.Unmarshal([]byte(cmp.Or(gjson.GetBytes(draft, "metadata").Raw, "{}")), &pasted)
	if err != nil {
		return nil, fmt.Errorf("metadata: %w", err)
	}
	// A pasted manifest brings the identity of the object that it was copied from.
	meta, _ := json.Marshal(metav1.ObjectMeta{Labels: pasted.Labels, Annotations: pasted.Annotations, Finalizers: pasted.Finalizers})
	draft, err = sjson.DeleteBytes(draft, "status")
	putJSON := func(path string, value []byte) {
		if err == nil {
			draft, err = sjson.SetRawBytes(draft, path, value)
		}
	}
	put := func(path, value string) { putJSON(path, quote(value)) }

	putJSON("metadata", meta)
	put("apiVersion", s.Type.GVK().GroupVersion().String())
	put("kind", s.Type.Kind)
	put("metadata.name", variable(ownName))
	if s.Type.Namespaced {
		put("metadata.namespace", variable(ownNamespace))
	}
	put("metadata.labels."+kube.RunIDLabel, variable(ownRun))
	put("metadata.labels."+setLabel, variable(ownSet))
	put("metadata.labels."+bucketLabel, variable(ownBucket))
	put(stampPath, variable(ownStamp))
	if s.Size > 0 {
		put(s.payloadPath(), variable(ownPayload))
	}
	switch s.Type.String() {
	case "deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps":
		// With a selector of its own, a workload can never adopt and delete someone's pods.
		put("spec.selector.matchLabels."+ownerLabel, variable(ownName))
		put("spec.template.metadata.labels."+ownerLabel, variable(ownName))
	case "replicationcontrollers":
		put("spec.selector."+ownerLabel, variable(ownName))
		put("spec.template.metadata.labels."+ownerLabel, variable(ownName))
	case "pods":
		if s.Nodes > 0 { // a node that does not exist takes the place of the gate
			put("spec.nodeName", variable(ownNode))
			putJSON("spec.schedulingGates", []byte("[]"))
		}
	case "events":
		put("involvedObject.namespace", variable(ownNamespace))
	case "events.events.k8s.io":
		put("regarding.namespace", variable(ownNamespace))
	}
	return draft, err
}

const stampPath = "metadata.annotations." + wire.StampAnnotation

func (s *Spec) payloadPath() string {
	if name := s.Type.String(); name == "configmaps" || name == "secrets" {
		return "data.payload"
	}
	return "metadata.annotations." + payloadAnnotation
}

func (b *blueprint) make(p particulars) []byte {
	return b.template.Fill(func(name string) (v variables.Value) {
		switch name {
		case ownName:
			v.Text = p.name
		case ownNamespace:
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

// NodeName names the nth node of a group of node agents, which no real one is called.
func NodeName(runID string, group, n int) string {
	return kube.Name(runID, "g"+strconv.Itoa(group)+"-node-"+strconv.Itoa(n))
}

// Bare returns an object that has nothing but a name and the run's label.
func Bare(r kube.Resource, name, runID string) []byte {
	object, _ := json.Marshal(metav1.PartialObjectMetadata{ // it has only strings
		TypeMeta:   metav1.TypeMeta{APIVersion: r.GVK().GroupVersion().String(), Kind: r.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kube.RunIDLabel: runID}},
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
