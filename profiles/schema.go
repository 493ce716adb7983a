package profiles

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

var (
	verbs        = []Verb{Get, List, Create, Update, Patch, Apply, Delete, DeleteCollection}
	classes      = []Class{ClassRead, ClassMutating}
	arrivals     = []Arrivals{Poisson, Uniform}
	contentTypes = []ContentType{JSON, Protobuf}
	reads        = []Read{Consistent, Cached, WatchList}
	scopes       = []Scope{NamespaceScope, ClusterScope}
	patchTypes   = []PatchType{MergePatch, StrategicPatch, JSONPatch}
	subresources = []Subresource{Status, Scale, Token}
	shapes       = []Shape{Realistic}
	presets      = []Preset{UpstreamSLO}

	refusals = []Refusal{
		"policy-denied", "webhook-denied", "webhook-failed", "pod-security", "quota", "forbidden", "invalid", "bad-request", "too-large",
		"not-found", "already-exists", "conflict", "field-conflict", "apf", "max-inflight", "event-rate-limit",
	}

	syncModes      = []SyncMode{SyncList, SyncWatchList}
	retryModes     = []RetryMode{RetryQueue, RetryTight}
	discoveryModes = []DiscoveryMode{AggregatedDiscovery, LegacyDiscovery}
)

var schema = strictyaml.NewSchema(
	strictyaml.Scalar(parseVerb, func(v Verb) string { return string(v) }),
	strictyaml.Enum(classes...),
	strictyaml.Enum(arrivals...),
	strictyaml.Enum(contentTypes...),
	strictyaml.Enum(reads...),
	strictyaml.Enum(scopes...),
	strictyaml.Enum(patchTypes...),
	strictyaml.Enum(shapes...),
	strictyaml.Enum(refusals...),
	strictyaml.Enum(presets...),
	strictyaml.Enum(subresources...),
	strictyaml.Enum(syncModes...),
	strictyaml.Enum(retryModes...),
	strictyaml.Enum(discoveryModes...),
	strictyaml.Scalar(strictyaml.ParseSize[Bytes], strictyaml.FormatSize[Bytes]),
	strictyaml.Scalar(parseRate, func(r Rate) string { return strictyaml.FormatNumber(float64(r)) }),
	strictyaml.Scalar(strictyaml.ParsePercent[Percent], strictyaml.FormatPercent[Percent]),
	strictyaml.Object[Manifest](),
	strictyaml.ObjectOrList[Body](),
	strictyaml.Literal[Param](),
)

// YAML writes the profile with every default spelt out.
func (p *Profile) YAML() ([]byte, error) {
	return schema.YAML(p)
}

// MarshalJSON uses the names and spellings of a profile's file.
func (p Profile) MarshalJSON() ([]byte, error) {
	return schema.JSON(p)
}

// UnmarshalJSON reads what MarshalJSON wrote. It does not validate, so that a
// stored result opens whatever today's limits are; use Parse for a user's file.
func (p *Profile) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	doc, err := strictyaml.LoadJSON("", data)
	if err != nil {
		return fmt.Errorf("profile: %w", err)
	}
	var decoded Profile
	schema.Decode(doc, &decoded)
	if err := doc.Err(nil); err != nil {
		return fmt.Errorf("profile: %w", err)
	}
	*p = decoded
	return nil
}

func parseVerb(text string) (Verb, error) {
	switch strings.ToLower(text) {
	case "watch":
		return "", errors.New(`a watch is not a request: list it under a group's "watches", and limit it with watchLagP99 or missedEvents`)
	case "post":
		return "", errors.New(`POST is an HTTP method; did you mean "create"?`)
	case "put":
		return "", errors.New(`PUT is an HTTP method; did you mean "update"?`)
	}
	return strictyaml.ParseEnum(text, verbs)
}

// parseRate reads 100, 100/s, 600/m or 100 rps.
func parseRate(text string) (Rate, error) {
	number, per, found := strings.Cut(strings.ToLower(text), "/")
	if !found {
		per = "s"
	}
	for _, noun := range []string{"rps", "qps", "requests", "req"} {
		number = strings.TrimSuffix(strings.TrimSpace(number), noun)
	}
	unit, ok := strictyaml.TimeUnit(per)
	if !ok {
		return 0, fmt.Errorf("%s is not a rate; write one like 100, 100/s or 600/m", strictyaml.Quote(text))
	}
	f, err := strictyaml.ParseNumber(number)
	if unit < time.Second {
		return Rate(f * float64(time.Second/unit)), err
	}
	return Rate(f / unit.Seconds()), err
}
