package load

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/profiles"
)

// A pod that is merely unschedulable makes an autoscaler buy nodes. This one is
// gated, belongs to no scheduler, and passes the restricted pod standard.
const (
	inertPodSpec = `{"schedulerName":"cpload-none","schedulingGates":[{"name":"cpload/never"}],` +
		`"automountServiceAccountToken":false,"terminationGracePeriodSeconds":0,"restartPolicy":"RESTART",` +
		`"nodeSelector":{"cpload/never":"true"},` +
		`"securityContext":{"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}},` +
		`"containers":[{"name":"idle","image":"registry.k8s.io/pause:3.10",` +
		`"securityContext":{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}}}]}`

	// maxAnnotationPayload leaves room under the server's 256 KiB for all annotations.
	maxAnnotationPayload = 250 << 10
	// payloadSpread is how much text the objects' payloads are cut from. Far apart,
	// neighbours in a list share nothing that gzip could find.
	payloadSpread = 1 << 20
)

// defaultTemplate returns the least that the server accepts for a kind, made so that nothing acts on it.
func defaultTemplate(r resource) string {
	always := strings.Replace(inertPodSpec, "RESTART", "Always", 1)
	job := `{"suspend":true,"template":{"spec":` + strings.Replace(inertPodSpec, "RESTART", "Never", 1) + `}}`
	switch r.String() {
	case "pods":
		return `{"spec":` + always + `}`
	case "podtemplates":
		return `{"template":{"spec":` + always + `}}`
	case "deployments.apps", "replicasets.apps", "replicationcontrollers":
		return `{"spec":{"replicas":0,"template":{"spec":` + always + `}}}`
	case "statefulsets.apps":
		return `{"spec":{"replicas":0,"serviceName":"cpload","template":{"spec":` + always + `}}}`
	case "daemonsets.apps":
		return `{"spec":{"template":{"spec":` + always + `}}}`
	case "controllerrevisions.apps":
		return `{"revision":1,"data":{}}`
	case "jobs.batch":
		return `{"spec":` + job + `}`
	case "cronjobs.batch":
		return `{"spec":{"suspend":true,"schedule":"0 0 1 1 *","jobTemplate":{"spec":` + job + `}}}`
	case "services":
		return `{"spec":{"clusterIP":"None","ports":[{"port":80}]}}`
	case "endpointslices.discovery.k8s.io":
		return `{"addressType":"IPv4","endpoints":[]}`
	case "events":
		return `{"type":"Normal","reason":"Load","message":"made by kubectl cpload","source":{"component":"cpload"}}`
	case "events.events.k8s.io":
		return `{"type":"Normal","reason":"Load","action":"Load","eventTime":"2025-01-01T00:00:00.000000Z",` +
			`"reportingController":"cpload/load","reportingInstance":"cpload"}`
	case "leases.coordination.k8s.io":
		return `{"spec":{"holderIdentity":"cpload","leaseDurationSeconds":40}}`
	}
	return `{}`
}

// blueprint makes the objects of one generated set.
type blueprint struct {
	resource resource
	template manifest
	size     int
	text     string // payloads are cut from this
	// nodeOf, if not nil, binds each pod to a node that does not exist, which takes the place of its gate.
	nodeOf func(runID string, n int) string
}

func newBlueprint(set profiles.ObjectSet, r resource, seed uint64) (*blueprint, error) {
	source := string(set.Template)
	if source == "" {
		source = defaultTemplate(r)
	}
	template, err := parseManifest([]byte(source))
	if err != nil {
		return nil, fmt.Errorf("its template is malformed: %w", err)
	}
	// A pasted manifest brings the identity of the object that it was copied from.
	template.meta = metav1.ObjectMeta{
		Labels: template.meta.Labels, Annotations: template.meta.Annotations, Finalizers: template.meta.Finalizers,
	}
	template = template.withField("apiVersion", quote(r.gvk().GroupVersion().String())).withField("kind", quote(r.Kind))

	b := &blueprint{resource: r, template: template, size: int(set.Size)}
	if b.size > maxAnnotationPayload && !b.hasData() {
		return nil, errors.New("its size is over 250Ki, the most that fits in an annotation; lower it, or put the bulk in a template")
	}
	if b.size > 0 {
		b.text = randomText(payloadSpread+b.size, seed)
	}
	trial, err := b.make("cpload", "default", "trial", 0, 0)
	if err == nil && r.builtIn() {
		_, err = trial.typed(r)
	}
	if err != nil {
		return nil, fmt.Errorf("its template is not a valid %s: %w", r.Kind, err)
	}
	return b, nil
}

func (b *blueprint) hasData() bool {
	return b.resource.String() == "configmaps" || b.resource.String() == "secrets"
}

// make returns object number n of a set. It fails only on a template that newBlueprint refuses.
func (b *blueprint) make(name, namespace, runID string, set, n int) (manifest, error) {
	m := b.template
	m.meta.Name, m.meta.Namespace = name, namespace
	m.meta.Labels = withEntry(m.meta.Labels, runIDLabel, runID)
	m.meta.Labels[setLabel] = strconv.Itoa(set)
	m.meta.Labels[bucketLabel] = bucket(n)

	var err error
	put := func(value []byte, field string, path ...string) {
		if err == nil {
			value, err = setAt(m.fields[field], value, path...)
			m = m.withField(field, value)
		}
	}
	const owner = "cpload/owner"
	switch b.resource.String() {
	case "deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps":
		// With a selector of its own, a workload can never adopt and delete someone's pods.
		put(quote(name), "spec", "selector", "matchLabels", owner)
		put(quote(name), "spec", "template", "metadata", "labels", owner)
	case "replicationcontrollers":
		put(quote(name), "spec", "selector", owner)
		put(quote(name), "spec", "template", "metadata", "labels", owner)
	case "pods":
		if b.nodeOf != nil {
			put(quote(b.nodeOf(runID, n)), "spec", "nodeName")
			put([]byte("[]"), "spec", "schedulingGates")
		}
	case "events":
		put(quote(namespace), "involvedObject", "namespace")
	case "events.events.k8s.io":
		put(quote(namespace), "regarding", "namespace")
	}

	if b.size > 0 {
		start := int(uint64(n) * 40503 % payloadSpread)
		switch payload := b.text[start : start+b.size]; b.resource.String() {
		case "configmaps":
			put(quote(payload), "data", "payload")
		case "secrets":
			put(quote(base64.StdEncoding.EncodeToString([]byte(payload))), "data", "payload")
		default:
			m = m.withAnnotation(payloadAnnotation, payload)
		}
	}
	return m, err
}

func bucket(n int) string { return strconv.Itoa(n % 10) }

func randomText(length int, seed uint64) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz012345"
	source := rand.NewPCG(seed, 1)
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[source.Uint64()%uint64(len(alphabet))]
	}
	return string(text)
}
