package auditlog

import (
	"time"

	"github.com/tidwall/gjson"
)

// Event is the metadata of one stage of one request. Nothing from a request or response body is kept.
type Event struct {
	ID, Stage, Verb, URI string
	// User and Groups are the impersonated ones, if any: the server authorises and queues a request as them.
	User, UserAgent string
	Groups          []string

	HasObject                                              bool
	Group, Version, Resource, Subresource, Namespace, Name string

	Code                int
	Received, StageTime time.Time
}

// fields gathers an event member by member, in whatever order they come.
type fields struct {
	Event
	impersonated bool
}

func (f *fields) reset() {
	*f = fields{Event: Event{Groups: f.Groups[:0]}}
}

// set takes one member of an event.
func (f *fields) set(key string, v gjson.Result) {
	switch key {
	case "auditID":
		f.ID = v.Str
	case "stage":
		f.Stage = v.Str
	case "verb":
		f.Verb = v.Str
	case "requestURI":
		f.URI = v.Str
	case "userAgent":
		f.UserAgent = v.Str
	case "user":
		if !f.impersonated {
			f.setUser(v)
		}
	case "impersonatedUser":
		if v.Get("username").Str != "" {
			f.impersonated = true
			f.setUser(v)
		}
	case "objectRef":
		f.setObject(v)
	case "responseStatus":
		f.Code = int(v.Get("code").Int())
	case "requestReceivedTimestamp":
		f.Received = parseTime(v.Str)
	case "stageTimestamp":
		f.StageTime = parseTime(v.Str)
	}
}

func (f *fields) setUser(user gjson.Result) {
	f.User, f.Groups = "", f.Groups[:0]
	user.ForEach(func(k, v gjson.Result) bool {
		switch {
		case k.Str == "username":
			f.User = v.Str
		case k.Str == "groups" && v.IsArray():
			v.ForEach(func(_, g gjson.Result) bool {
				f.Groups = append(f.Groups, g.Str)
				return true
			})
		}
		return true
	})
}

func (f *fields) setObject(ref gjson.Result) {
	f.HasObject = ref.IsObject()
	ref.ForEach(func(k, v gjson.Result) bool {
		switch k.Str {
		case "apiGroup":
			f.Group = v.Str
		case "apiVersion":
			f.Version = v.Str
		case "resource":
			f.Resource = v.Str
		case "subresource":
			f.Subresource = v.Str
		case "namespace":
			f.Namespace = v.Str
		case "name":
			f.Name = v.Str
		}
		return true
	})
}

// lacks names what an event must have and this one does not.
func (f *fields) lacks() string {
	switch {
	case f.ID == "":
		return "auditID"
	case f.Stage == "":
		return "stage"
	case f.Verb == "":
		return "verb"
	case f.URI == "":
		return "requestURI"
	case f.Received.IsZero():
		return "requestReceivedTimestamp in RFC 3339 form"
	case f.StageTime.IsZero():
		return "stageTimestamp in RFC 3339 form"
	}
	return ""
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
