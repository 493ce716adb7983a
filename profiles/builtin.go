package profiles

import (
	"embed"
	"fmt"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// builtinNames is in the order that a newcomer should try them.
var builtinNames = []string{
	"mixed", "read-heavy", "write-heavy", "list-storm", "watch-fanout", "client-throttling", "informers", "controllers", "field-fight", "relist-storm", "noisy-neighbor", "leader-failover", "node-agents", "discovery",
	"daemonset-rollout", "pod-startup", "consistency", "selective-lists", "large-lists",
}

// Builtin is a profile, or settings for the core, that ships in the binary.
type Builtin struct {
	Name, Description string
	// Text is the commented file, for Parse or for a user to copy.
	Text []byte
}

// Builtins returns every built-in profile, the default first.
func Builtins() []Builtin { return lookUpAll(builtinNames, LookupBuiltin) }

func lookUpAll(names []string, lookUp func(name string) (Builtin, error)) []Builtin {
	all := make([]Builtin, len(names))
	for i, name := range names {
		var err error
		if all[i], err = lookUp(name); err != nil {
			panic(err) // the binary was built from a broken file, which the tests refuse
		}
	}
	return all
}

// LookupBuiltin finds a built-in profile by its name, in any letter case.
func LookupBuiltin(name string) (Builtin, error) {
	text, err := builtinFiles.ReadFile("builtin/" + strings.ToLower(name) + ".yaml")
	if err != nil {
		return Builtin{}, fmt.Errorf("no built-in profile is called %s; %s", strictyaml.Quote(name), strictyaml.Suggest(name, builtinNames))
	}
	p, err := Parse(name, text)
	if err != nil {
		return Builtin{}, err
	}
	return Builtin{Name: p.Metadata.Name, Description: p.Metadata.Description, Text: text}, nil
}
