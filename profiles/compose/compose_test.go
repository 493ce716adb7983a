package compose

import (
	"reflect"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/profiles"
)

func TestAWrittenProfileReadsBackTheSame(t *testing.T) {
	lines := []string{"first\rkind: Other\u2028spec: {}\x1b[2J\nkind: Third", "second"}
	for _, builtin := range profiles.Builtins() {
		p, err := profiles.Parse(builtin.Name, builtin.Text)
		if err != nil {
			t.Fatal(err)
		}
		text, err := Write(p, Comments{"": lines, "spec.clients[0]": lines, "spec.stages[0]": lines})
		if err != nil {
			t.Fatalf("%s: %v", builtin.Name, err)
		}
		if back, _ := profiles.Parse("", text); !reflect.DeepEqual(back, p) {
			t.Errorf("%s changed:\n%s", builtin.Name, text)
		}
		if s := string(text); strings.Count(s, "# second") != 3 || strings.ContainsAny(s, "\r\x1b\u2028") || strings.Contains(s, "gzip: true") {
			t.Errorf("%s:\n%s", builtin.Name, s)
		}
	}
}
