package profiles

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const confiding = `apiVersion: cpload/v1
kind: LoadProfile
metadata: {description: "with $(params.pw)"}
spec:
  params: {pw: hunter2, pin: "1234", code: 48151623, note: hunter3, unused: hunter4, env: 77,
           replicas: 3, disk: 10Gi, fast: true, user: alice, seed: 123456789, file: a/b.yaml, blank: ""}
  seed: $(params.seed)
  duration: 1s
  namespaceAnnotations: {a: "see $(params.note)"}
  objects:
    - name: dbs
      template:
        apiVersion: example.com/v1
        kind: Database
        spec: {hunter5: "x:$(params.pw)@$(object.name)", b: $(params.pin), c: $(params.code), d: $(params.replicas),
               e: $(params.disk), f: $(params.fast), env: {A: $(params.env)}}
      await: [{name: up, for: "jsonpath={.status.url}=x:$(params.pw)"}]
  clients:
    - {name: g, as: $(params.user), rate: 1, requests: [{verb: patch, objects: dbs, patchType: json, body: [{op: add, path: /a, value: hunter6}]}]}
`

func TestAResultKeepsOnlyWhatCannotBeASecret(t *testing.T) {
	p := mustParse(t, confiding)
	q := p.Redacted()
	saved, _ := json.Marshal(q)
	wantEqual(t, strings.Contains(string(saved), "hunter"), false)
	wantEqual(t, q.hiddenParams(), []string{"code", "env", "note", "pin", "pw", "unused"})
	wantEqual(t, q.Spec.Params["user"]+q.Spec.Params["disk"]+q.Spec.Params["seed"], `"alice""10Gi"123456789`)
	wantEqual(t, p, mustParse(t, confiding))

	var stored Profile
	wantEqual(t, json.Unmarshal(saved, &stored), nil)
	wantEqual(t, stored.Redacted(), q)
	wantEqual(t, len(stored.Confidential()), 0)
	for _, value := range []string{"hunter2", "x:hunter2@", "see hunter3", "hunter4", "hunter6", "48151623"} {
		wantEqual(t, slices.Contains(p.Confidential(), value), true)
	}
	wantEqual(t, slices.Contains(p.Confidential(), "Database"), false)
}
