package core

import (
	"fmt"

	"github.com/cpload/kubectl-cpload/internal/filekind"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

const (
	configAPIVersion = "cpload/v1"
	configKind       = "CoreConfig"
)

type configFile struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	// Metadata is for the file's readers; the core ignores it.
	Metadata *configMetadata `yaml:"metadata,omitempty"`
	Spec     Config          `yaml:"spec"`
}

type configMetadata struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
}

var configSchema = strictyaml.NewSchema(
	strictyaml.Keyword[WebhookType](), failurePolicyRule, strictyaml.Scalar(strictyaml.ParsePercent[Percent], strictyaml.FormatPercent[Percent]),
	strictyaml.Keyword[FlowMode](), strictyaml.Keyword[Backend](), strictyaml.Keyword[FaultAction](),
	strictyaml.Scalar(strictyaml.ParseSize[Bytes], strictyaml.FormatSize[Bytes]),
)

// ParseConfig reads a CoreConfig document, in YAML or JSON, over
// [DefaultConfig], and validates it. The error has one line for each problem,
// like "SOURCE:5: spec.flowControl.mode: ...".
func ParseConfig(source string, data []byte) (Config, error) {
	doc, err := strictyaml.Load(source, data)
	if err == nil {
		err = doc.Expect(configAPIVersion, configKind)
	}
	if err != nil {
		return Config{}, filekind.Explain(err, source, data, filekind.Settings)
	}
	file := configFile{Spec: DefaultConfig()}
	configSchema.Decode(doc, &file)
	found := file.Spec.problems()
	for i := range found {
		found[i].Path = "spec." + found[i].Path
	}
	if err := doc.Err(strictyaml.Problems(found)); err != nil {
		return Config{}, err
	}
	return file.Spec, nil
}

// MarshalJSON writes the whole CoreConfig document, as [ParseConfig] reads it.
func (c Config) MarshalJSON() ([]byte, error) {
	return configSchema.JSON(configFile{APIVersion: configAPIVersion, Kind: configKind, Spec: c})
}

// UnmarshalJSON is [ParseConfig], so that encoding/json reads back what it wrote.
func (c *Config) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := ParseConfig("", data)
	if err != nil {
		return fmt.Errorf("core settings: %w", err)
	}
	*c = parsed
	return nil
}
