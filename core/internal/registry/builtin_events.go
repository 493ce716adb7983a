package registry

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
)

var eventKind = define[corev1.Event, corev1.EventList](corev1.SchemeGroupVersion, "events", Kind{
	ShortNames: []string{"ev"}, Namespaced: true, CreateOnUpdate: true, NoCascade: true, ValidName: anyName,
	Fields: eventFields("involvedObject", map[string]func(*corev1.Event) string{
		"reportingComponent": func(e *corev1.Event) string { return e.ReportingController },
		"source":             func(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) },
	}),
})

// newEventKind is the same objects under the names of events.k8s.io.
var newEventKind = define[eventsv1.Event, eventsv1.EventList](eventsv1.SchemeGroupVersion, "events", Kind{
	ShortNames: []string{"ev"}, Namespaced: true, CreateOnUpdate: true, NoCascade: true,
	Alias: &Alias{Of: eventKind, ToStored: toCoreEvent, FromStored: fromCoreEvent},
	Fields: eventFields("regarding", map[string]func(*corev1.Event) string{
		"reportingController": func(e *corev1.Event) string { return e.ReportingController },
	}),
})

// eventFields adds the fields that both groups have. subject is the group's name for the object that an event is about.
func eventFields(subject string, fields map[string]func(*corev1.Event) string) map[string]func(Object) string {
	maps.Copy(fields, map[string]func(*corev1.Event) string{
		subject + ".kind":            func(e *corev1.Event) string { return e.InvolvedObject.Kind },
		subject + ".namespace":       func(e *corev1.Event) string { return e.InvolvedObject.Namespace },
		subject + ".name":            func(e *corev1.Event) string { return e.InvolvedObject.Name },
		subject + ".uid":             func(e *corev1.Event) string { return string(e.InvolvedObject.UID) },
		subject + ".apiVersion":      func(e *corev1.Event) string { return e.InvolvedObject.APIVersion },
		subject + ".resourceVersion": func(e *corev1.Event) string { return e.InvolvedObject.ResourceVersion },
		subject + ".fieldPath":       func(e *corev1.Event) string { return e.InvolvedObject.FieldPath },
		"reason":                     func(e *corev1.Event) string { return e.Reason },
		"type":                       func(e *corev1.Event) string { return e.Type },
	})
	return selectable(fields)
}

func toCoreEvent(obj Object) Object {
	e := as[*eventsv1.Event](obj)
	return &corev1.Event{
		ObjectMeta: e.ObjectMeta, EventTime: e.EventTime, Series: (*corev1.EventSeries)(e.Series), Related: e.Related,
		Action: e.Action, Reason: e.Reason, Type: e.Type, ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,

		InvolvedObject: e.Regarding, Message: e.Note, Source: e.DeprecatedSource, Count: e.DeprecatedCount,
		FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp,
	}
}

func fromCoreEvent(obj Object) Object {
	e := as[*corev1.Event](obj)
	return &eventsv1.Event{
		ObjectMeta: e.ObjectMeta, EventTime: e.EventTime, Series: (*eventsv1.EventSeries)(e.Series), Related: e.Related,
		Action: e.Action, Reason: e.Reason, Type: e.Type, ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,

		Regarding: e.InvolvedObject, Note: e.Message, DeprecatedSource: e.Source, DeprecatedCount: e.Count,
		DeprecatedFirstTimestamp: e.FirstTimestamp, DeprecatedLastTimestamp: e.LastTimestamp,
	}
}
