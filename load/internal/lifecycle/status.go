package lifecycle

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxStatus is how much is kept of an object's status, in case it never gets there.
const maxStatus = 300

// name matches a phase, or a condition's type, status or reason, that is a name and not data.
var name = regexp.MustCompile(`^[A-Za-z][\w ./-]{0,79}$`)

// describe puts first what is likeliest to explain why an object is stuck, as in "Ready=False (NoDisk), phase=Pending, Synced=True".
// It keeps no other field and no message, since an operator may put anything there, such as an address with its password.
func describe(status gjson.Result) string {
	var unmet, met []string
	status.Get("conditions").ForEach(func(_, condition gjson.Result) bool {
		kind, state := condition.Get("type").Str, condition.Get("status").String()
		if !name.MatchString(kind) || !name.MatchString(state) {
			return true
		}
		text := kind + "=" + state
		if reason := condition.Get("reason").Str; name.MatchString(reason) {
			text += " (" + reason + ")"
		}
		if state == "True" {
			met = append(met, text)
		} else {
			unmet = append(unmet, text)
		}
		return true
	})
	if phase := status.Get("phase").Str; name.MatchString(phase) {
		unmet = append(unmet, "phase="+phase)
	}
	text := strings.Join(slices.Concat(unmet, met), ", ")
	if text == "" && status.Exists() {
		return "no phase or conditions"
	}
	return text[:min(len(text), maxStatus)]
}
