package kperf

import (
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/profiles"
)

// runnerGroup is the outermost form. A bare load profile is a group of one.
type runnerGroup struct {
	Count          int         `yaml:"count" default:"1"`
	Profile        loadProfile `yaml:"loadProfile"`
	NodeAffinity   opaque      `yaml:"nodeAffinity"`
	ServiceAccount string      `yaml:"serviceAccount"`
	OwnerReference string      `yaml:"ownerReference"`
}

type loadProfile struct {
	Version     float64 `yaml:"version" default:"1"`
	Description string  `yaml:"description"`
	Spec        *spec   `yaml:"spec"` // up to kperf v0.3.4
	Specs       []spec  `yaml:"specs"`
}

type spec struct {
	Traffic      `yaml:",inline"`
	Mode         string   `yaml:"mode"`
	ModeConfig   *Traffic `yaml:"modeConfig"`
	Conns        int      `yaml:"conns"`
	Client       int      `yaml:"client"`
	ContentType  string   `yaml:"contentType"`
	DisableHTTP2 bool     `yaml:"disableHTTP2"`
	MaxRetries   int      `yaml:"maxRetries"`
}

// Traffic is what one runner sends. Only an exported struct can be inlined.
type Traffic struct {
	Rate     float64 `yaml:"rate"`
	Total    int     `yaml:"total"`
	Duration seconds `yaml:"duration"`
	Requests []entry `yaml:"requests"`
}

type entry struct {
	Shares     int      `yaml:"shares"`
	StaleList  *list    `yaml:"staleList"`
	QuorumList *list    `yaml:"quorumList"`
	WatchList  *list    `yaml:"watchList"`
	StaleGet   *get     `yaml:"staleGet"`
	QuorumGet  *get     `yaml:"quorumGet"`
	Put        *put     `yaml:"put"`
	Patch      *patch   `yaml:"patch"`
	PostDel    *postDel `yaml:"postDel"`
	GetPodLog  *opaque  `yaml:"getPodLog"`
}

// Target is the collection that a request goes to.
type Target struct {
	Group     string `yaml:"group"`
	Version   string `yaml:"version"`
	Resource  string `yaml:"resource"`
	Namespace string `yaml:"namespace"`
}

type list struct {
	Target        `yaml:",inline"`
	Limit         int    `yaml:"limit"`
	Selector      string `yaml:"selector"`
	OldSelector   string `yaml:"seletor"` // kperf's key up to v0.3.4
	FieldSelector string `yaml:"fieldSelector"`
}

type get struct {
	Target `yaml:",inline"`
	Name   string `yaml:"name"`
}

type put struct {
	Target       `yaml:",inline"`
	Name         string         `yaml:"name"`
	KeySpaceSize int            `yaml:"keySpaceSize"`
	PayloadSize  profiles.Bytes `yaml:"payloadSize"`
	ValueSize    profiles.Bytes `yaml:"valueSize"`
}

type patch struct {
	Target       `yaml:",inline"`
	Name         string `yaml:"name"`
	KeySpaceSize int    `yaml:"keySpaceSize"`
	PatchType    string `yaml:"patchType"`
	Body         string `yaml:"body"`
}

type postDel struct {
	Target      `yaml:",inline"`
	DeleteRatio float64        `yaml:"deleteRatio"`
	PayloadSize profiles.Bytes `yaml:"payloadSize"`
	Pod         opaque         `yaml:"pod"`
}

// opaque is a mapping that does not carry over, so that only its presence matters.
type opaque string

type seconds float64

func parseSeconds(text string) (seconds, error) {
	if d, err := time.ParseDuration(keyword(text)); err == nil {
		return seconds(d.Seconds()), nil
	}
	n, err := strictyaml.ParseNumber(text)
	return seconds(n), err
}

var fileSchema = strictyaml.NewSchema(
	strictyaml.Object[opaque](),
	strictyaml.Scalar(parseSeconds, func(s seconds) string { return strictyaml.FormatNumber(float64(s)) }),
	strictyaml.Scalar(strictyaml.ParseSize[profiles.Bytes], strictyaml.FormatSize[profiles.Bytes]),
)

func keyword(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func has(doc *strictyaml.Document, key string) bool {
	_, line := doc.Top(key)
	return line > 0
}

// isKperf reports whether doc has the outline of a load profile or a runner group.
func isKperf(doc *strictyaml.Document) bool {
	return !has(doc, "apiVersion") && !has(doc, "kind") &&
		(has(doc, "loadProfile") || has(doc, "specs") || has(doc, "spec") && has(doc, "version"))
}

// decode also returns the path to the load profile's fields, with its dot, and the paths of unknown fields.
// A likely slip is not among them, but a problem: leaving out "rtae: 5" would lift the limit.
func decode(doc *strictyaml.Document) (group runnerGroup, prefix string, unknown []string) {
	if has(doc, "loadProfile") {
		unknown = fileSchema.DecodeKnown(doc, &group)
		return group, "loadProfile.", unknown
	}
	group.Count = 1
	unknown = fileSchema.DecodeKnown(doc, &group.Profile)
	return group, "", unknown
}
