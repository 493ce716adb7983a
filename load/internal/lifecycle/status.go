package lifecycle

import (
	"strings"

	"github.com/tidwall/gjson"
)

// maxStatus is how much is kept of an object's status, in case it never gets there.
const maxStatus = 300

// describe puts first what is likeliest to explain why an object is stuck, as in
// "Ready=False (NoDisk: the pool is full), phase=Pending, Synced=True". A status as JSON begins with timestamps.
func describe(status gjson.Result) string {
	var unmet, fields, met []string
	status.ForEach(func(key, value gjson.Result) bool {
		if value.Type != gjson.JSON && value.Type != gjson.Null {
			fields = append(fields, key.Str+"="+value.String())
		}
		return true
	})
	status.Get("conditions").ForEach(func(_, condition gjson.Result) bool {
		state := condition.Get("status").String()
		text := condition.Get("type").Str + "=" + state
		if why := strings.Trim(condition.Get("reason").Str+": "+condition.Get("message").Str, ": "); why != "" {
			text += " (" + why + ")"
		}
		if state == "True" {
			met = append(met, text)
		} else {
			unmet = append(unmet, text)
		}
		return true
	})
	text := strings.Join(append(append(unmet, fields...), met...), ", ")
	if text == "" {
		text = status.Raw
	}
	return strings.Clone(text[:min(len(text), maxStatus)])
}
