package profiles

import (
	"embed"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

//go:embed core/*.yaml
var coreFiles embed.FS

var coreNames = []string{"apf", "max-inflight", "priority-queue", "none", "unsharded", "tuned", "slow-webhook"}

// CoreSettings returns the ready CoreConfig documents, whose Text is for core.ParseConfig.
func CoreSettings() []Builtin { return lookUpAll(coreNames, LookupCoreSettings) }

// LookupCoreSettings finds ready core settings by their name, in any letter case.
func LookupCoreSettings(name string) (Builtin, error) {
	text, err := coreFiles.ReadFile("core/" + strings.ToLower(name) + ".yaml")
	if err != nil {
		return Builtin{}, fmt.Errorf("no ready core settings are called %s; %s", strictyaml.Quote(name), strictyaml.Suggest(name, coreNames))
	}
	var head struct {
		Metadata struct{ Name, Description string }
	}
	err = yaml.Unmarshal(text, &head)
	return Builtin{Name: head.Metadata.Name, Description: head.Metadata.Description, Text: text}, err
}
