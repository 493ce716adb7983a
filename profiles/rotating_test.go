package profiles

import "testing"

func TestRotatingValuesAreLeftOutAsInStoredResults(t *testing.T) {
	for set, want := range map[string]Manifest{
		`template: {apiVersion: v1, kind: Secret, data: {a: aHVudGVyMg==}, stringData: {b: hunter2}}`:                    `{"apiVersion":"v1","data":{"a":"UkVEQUNURUQ="},"kind":"Secret","stringData":{"b":"REDACTED"}}`,
		`resource: Secrets.v1., template: {stringData: hunter2}`:                                                         `{"stringData":"REDACTED"}`,
		`resource: cm, template: {data: {env: prod}, x: null}`:                                                           `{"data":{"env":"prod"},"x":null}`,
		`resource: cm, template: {metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}}`: `{"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"REDACTED"}}}`,
		`resource: pods, template: {spec: {containers: [{env: [{name: A, value: hunter2}, {name: B, valueFrom: {}}]}]}}`: `{"spec":{"containers":[{"env":[{"name":"A","value":"REDACTED"},{"name":"B","valueFrom":{}}]}]}}`,
		`resource: apps, template: {env: {A: hunter2}, items: [{kind: Secret, stringData: {b: hunter2}}]}`:               `{"env":{"A":"REDACTED"},"items":[{"kind":"Secret","stringData":{"b":"REDACTED"}}]}`,
	} {
		text := edit(t, minimal, "resource: cm", set)
		p := mustParse(t, text)
		wantEqual(t, p.withoutRotating().Spec.Objects[0].Template, want)
		wantEqual(t, p, mustParse(t, text))
	}
}
