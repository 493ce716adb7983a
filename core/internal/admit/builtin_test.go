package admit

import (
	"cmp"
	"strings"
	"testing"
)

func FuzzWebhookResource(f *testing.F) {
	f.Add("pods", "", "")
	f.Add("pods", "", "status")
	f.Add("widgets", "example.com", "scale")
	f.Fuzz(func(t *testing.T, resource, group, subresource string) {
		if strings.ContainsAny(resource, "./") || strings.Contains(group, "/") {
			return
		}
		text, want := resource, resource
		if group != "" {
			text += "." + group
		}
		if subresource != "" {
			text, want = text+"/"+subresource, want+"/"+subresource
		}
		rule := (&Builtin{Resources: []string{text}}).rules()[0]
		if rule.Resources[0] != want || rule.APIGroups[0] != cmp.Or(group, "*") {
			t.Errorf("%q matches %q in the groups %q", text, rule.Resources, rule.APIGroups)
		}
	})
}
