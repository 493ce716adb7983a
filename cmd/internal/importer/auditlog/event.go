package auditlog

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/traffic"
)

// The stages at which a request has not ended.
const (
	RequestReceived = "RequestReceived"
	ResponseStarted = "ResponseStarted"
)

// Form is the way in which an event was written down. Some ways leave things out.
type Form int

// The forms.
const (
	// Native is the API server's own, of any version.
	Native Form = iota
	// AzureTable is a row of AKSAudit or AKSAuditAdmin, which has no impersonated user.
	AzureTable
	// GKE is an entry of Cloud Audit Logs, which has no query and no groups.
	GKE
)

// Event is the metadata of one stage of one request. Nothing from a request or response body is kept.
type Event struct {
	Form Form
	// ID is empty only in a GKE entry that was exported without one.
	ID, Stage string
	traffic.Call
	// User and Groups are the impersonated ones, if any: the server authorises and queues a request as them.
	User, UserAgent string
	Groups          []string

	// Code is the answer's HTTP status, or 0 if there is none yet.
	Code int
	// Queued is the wait for flow control, which the server logs only for a slow request.
	Queued time.Duration
	// A time that the form does not give is zero. At least one is set.
	Received, StageTime time.Time
	// Half says that the event gives only when a long request began or ended. Another with its ID may give the rest.
	Half bool
}

// member is a member of an object that is held until the object ends, or is passed over.
type member int

const (
	unknown member = iota
	// body is never searched, so that no client can put events into the log.
	body
	annotations
	auditID
	stage
	verb
	requestURI
	userAgent
	user
	impersonatedUser
	objectRef
	responseStatus
	receivedTime
	stageTime
	azureReceivedTime
	azureStageTime
	timestamp
	metadata
	gkePayload
	gkeOperation
	gkeInsertID
	gkeLabels
	dockerLog
	dockerStream
	memberCount
)

// memberNames is in lower case: Azure's columns, for one, differ from an event's members in case alone.
var memberNames = map[string]member{
	"requestobject": body, "responseobject": body, "annotations": annotations,
	"auditid": auditID, "stage": stage, "verb": verb, "requesturi": requestURI, "useragent": userAgent,
	"user": user, "impersonateduser": impersonatedUser, "objectref": objectRef, "responsestatus": responseStatus,
	"requestreceivedtimestamp": receivedTime, "stagetimestamp": stageTime, "timestamp": timestamp, "metadata": metadata,
	"requestreceivedtime": azureReceivedTime, "stagereceivedtime": azureStageTime,
	"protopayload": gkePayload, "operation": gkeOperation, "insertid": gkeInsertID, "labels": gkeLabels,
	"log": dockerLog, "stream": dockerStream,
}

// memberNamed takes a name with its quotes, and leaves it in lower case.
func memberNamed(quoted []byte) member {
	if len(quoted) < 2 {
		return unknown
	}
	for i, c := range quoted {
		if 'A' <= c && c <= 'Z' {
			quoted[i] += 'a' - 'A'
		}
	}
	return memberNames[string(quoted[1:len(quoted)-1])]
}

// members holds the JSON of each member that an object has.
type members [memberCount]string

func (m *members) text(which member) string { return gjson.Parse(m[which]).Str }

// object also reads one that is quoted, as Azure's command line prints a column of objects.
func (m *members) object(which member) gjson.Result {
	v := gjson.Parse(m[which])
	if v.Type == gjson.String {
		return gjson.Parse(v.Str)
	}
	return v
}

// read fills in e if the object is an event, and names what an event must have and this one does not.
func (m *members) read(e *Event) (isEvent bool, lacks string) {
	*e = Event{Groups: e.Groups[:0]}
	if m.object(gkePayload).Get("serviceName").Str == "k8s.io" {
		return true, m.readGKE(e)
	}
	e.ID, e.Stage, e.Verb, e.URI = m.text(auditID), m.text(stage), m.text(verb), m.text(requestURI)
	for _, required := range [][2]string{{"auditID", e.ID}, {"stage", e.Stage}, {"verb", e.Verb}, {"requestURI", e.URI}} {
		if required[1] == "" && lacks != "" {
			return false, "" // other logs have a verb or an auditID too
		} else if required[1] == "" {
			lacks = required[0]
		}
	}
	e.UserAgent, e.Code = m.text(userAgent), int(m.object(responseStatus).Get("code").Int())
	e.Queued, _ = time.ParseDuration(m.object(annotations).Get(`apiserver\.latency\.k8s\.io/apf-queue-wait`).Str) // 0 if there is none
	who := m.object(impersonatedUser)
	if who.Get("username").Str == "" {
		who = m.object(user)
	}
	e.User = who.Get("username").Str
	who.Get("groups").ForEach(func(_, group gjson.Result) bool {
		e.Groups = append(e.Groups, group.Str)
		return true
	})
	e.setObject(m.object(objectRef))
	return true, cmp.Or(lacks, m.readTimes(e))
}

func (m *members) readTimes(e *Event) (lacks string) {
	if m[azureReceivedTime] != "" {
		e.Form = AzureTable
	}
	received, staged := cmp.Or(m.text(receivedTime), m.text(azureReceivedTime)), cmp.Or(m.text(stageTime), m.text(azureStageTime))
	// Before audit.k8s.io/v1, an event could have these instead.
	old := received == "" && staged == ""
	if old {
		received, staged = m.text(timestamp), m.object(metadata).Get("creationTimestamp").Str
	}
	switch e.Received, e.StageTime = parseTime(received), parseTime(staged); {
	case e.Received.IsZero():
		return "requestReceivedTimestamp in RFC 3339 form"
	case e.StageTime.IsZero() && !old:
		return "stageTimestamp in RFC 3339 form"
	}
	return ""
}

func (e *Event) setObject(ref gjson.Result) {
	var version string
	ref.ForEach(func(k, v gjson.Result) bool {
		switch k.Str {
		case "apiGroup":
			e.Group = v.Str
		case "apiVersion":
			version = v.Str
		case "resource":
			e.Resource = v.Str
		case "subresource":
			e.Subresource = v.Str
		case "namespace":
			e.Namespace = v.Str
		case "name":
			e.Name = v.Str
		}
		return true
	})
	if group, _, ok := strings.Cut(version, "/"); ok && e.Group == "" { // as v1alpha1 wrote it
		e.Group = group
	}
	if e.Resource == "" {
		e.setObjectFromURI()
	}
}

func (e *Event) setObjectFromURI() {
	if c := traffic.ParseCall(http.MethodPost, e.URI); c.Resource != "" {
		c.Verb = e.Verb
		e.Call = c
	}
}

// timeLayouts are RFC 3339 and the ways in which other tools respell it. Each has a zone, so none is ambiguous.
var timeLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z0700"}

// parseTime gives the zero time for what it cannot read.
func parseTime(s string) time.Time {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, s); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}
