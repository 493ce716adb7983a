package strictyaml

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
	sigsyaml "sigs.k8s.io/yaml"
)

type (
	colour string
	size   int64
	object string

	Part struct {
		Name string `yaml:"name" bare:"true"`
		On   bool   `yaml:"enabled,omitempty" default:"true"`
	}
	sample struct {
		Int    int           `yaml:"int,omitempty"`
		Float  float64       `yaml:"float,omitempty"`
		Text   string        `yaml:"text,omitempty"`
		Wait   time.Duration `yaml:"wait,omitempty"`
		Size   size          `yaml:"size,omitempty"`
		Colour colour        `yaml:"colour,omitempty"`
		Object object        `yaml:"object,omitempty"`
		Addr   *netip.Addr   `yaml:"addr,omitempty"`
		Parts  []Part        `yaml:"parts,omitempty"`
	}
)

var testSchema = NewSchema(Enum[colour]("red", "dark-blue"), Scalar(ParseSize[size], FormatSize[size]), Object[object]())

func read(text string) (sample, error) {
	var s sample
	doc, err := Load("f", []byte(text))
	if err != nil {
		return s, err
	}
	testSchema.Decode(doc, &s)
	return s, doc.Err(nil)
}

func TestSpellings(t *testing.T) {
	for _, c := range []struct {
		want  sample
		texts []string
	}{
		{sample{Int: 1000}, []string{`int: "1000"`, "INT: 1,000", "int: 1_000", "int: 1 000", "int: 1\u202f000", "int: 1e3", "int: 1000.0", "int: +1000", "int:\u00a01000\u00a0", "\u200bint: “1000”", "int:\t1000"}},
		{sample{Int: -1}, []string{"int: -1", "int: −1"}},
		{sample{Float: 0.125}, []string{"float: .125", "float: 0,125", "float: '0.125'"}},
		{sample{Float: 1.125}, []string{"float: 1.125"}},
		{sample{Float: 1234567.5}, []string{"float: 1,234,567.5"}},
		{sample{Wait: 90 * time.Second}, []string{"wait: 90s", "wait: 90 S", "wait: 1m 30s", "wait: 1.5 minutes", "wait: 90000ms"}},
		{sample{Wait: 65 * time.Minute}, []string{"wait: 1h05m", "wait: 01h05m00s", "wait: 065 min"}},
		{sample{Size: 8 << 10}, []string{"size: 08Ki"}},
		{sample{}, []string{"wait: 0", "wait:", "parts: []", "text: ~"}},
		{sample{Size: 1536}, []string{"size: 1536", "size: 1.5Ki", "size: 1.5 KiB", "size: 1.5kib", "size: 1.536kB", "size: 1,536 B"}},
		{sample{Colour: "dark-blue"}, []string{"colour: DARK_BLUE", "Colour: DarkBlue", "colour: ‘dark-blue’"}},
		{sample{Addr: new(netip.MustParseAddr("127.0.0.1"))}, []string{"addr: 127.0.0.1"}},
		{sample{Text: "a/😀"}, []string{`{"text": "a\/\ud83d\ude00"}`, "{\n\t\"text\":\t\"a/😀\"\n}", `{"text":"a/😀",}`, `{“text”: “a/😀”}`}},
		{sample{Text: "café"}, []string{"text: café # caf\xe9", "# \xe9\n{text: café}", "// caf\xe9\n{\"text\": \"café\"}"}},
		{sample{Text: "it’s “x”\u00a0y"}, []string{"text: \"it’s “x”\u00a0y\"", "text: |-\n  it’s “x”\u00a0y\n"}},
		{sample{Text: "k: “x”"}, []string{"text: 'k: “x”'", "text: &a 'k: “x”'", "text: >- # note\n  k: “x”\n"}},
		{sample{Text: "“x” and y"}, []string{"text: “x” and y"}},
		{sample{Parts: []Part{{"a", true}}}, []string{"parts: a", "parts: [a]", "parts:\n– name: a", "parts:\n\t- name: a\n\t\tenabled: YES"}},
		{sample{Parts: []Part{{"a", false}, {"b", false}, {"a", false}}}, []string{"parts: [&a {name: a, enabled: 'false'}, {name: b, <<: *a}, *a]"}},
	} {
		for _, text := range c.texts {
			if got, err := read(text); err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("%q: got %+v, %v; want %+v", text, got, err, c.want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 10; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for text, want := range map[string]string{
		"wait: 30":                    `f:1: wait: "30" has no unit, so it is ambiguous; write 30s, 30ms or 30m`,
		"wait: 1:30":                  "is not a duration",
		"wait: 1,500s":                "write 1500 or 1.5",
		"wait: 9999999h":              "too large",
		"int: 010":                    "octal",
		"size: 010":                   "octal",
		"int: 1.000":                  "write 1000 or 1",
		"int: 1.5":                    "not a whole number",
		"int: 99999999999999999999":   "too large",
		"int: [1]":                    "must be a single value, not a list",
		"float: 1,500":                "write 1500 or 1.5",
		"float: .nan":                 "not a number",
		"size: 1m":                    "thousandth",
		"size: 1 bit":                 "not a size",
		"colour: rde":                 `did you mean "red"?`,
		"colour: red.":                `did you mean "red"?`,
		"colour: ｒｅｄ":                 "unknown value",
		"colour: yellow":              "choose from red, dark-blue",
		"int: 1\nINT: 2":              "f:2: int: given twice, first on line 1",
		"{\n\"int\": 1,\n\"int\": 2}": "f:3: int: given twice, first on line 2",
		"object:\n  a: 1\n  a: 2":     `f:3: object: "a" is given twice`,
		"object: pod.yaml":            "written out in place",
		"int: 1\n---\nint: 2":         "f:3: a second document",
		"{int: 1,000}":                "a comma ends a value",
		"{int:1}":                     "space after the colon",
		"text: !ready":                "as a tag",
		"text: {{name}}":              "placeholder",
		"parts: a, b":                 "must be a list",
		"parts:\n  -\n  - a":          "f:2: parts[0]: the item is empty",
		"parts:\n  - name: a\n\tx: b": "f:3: tabs and spaces are mixed",
		"int: 1\ntext: 'open":         "not valid YAML",
		"\"\\e[2J\": 1":               `f:1: \x1b[2J: unknown field`,
		"# é\ntext: caf\xe9":          "f:2: a value here is not UTF-8 text; convert the file with `iconv",
		"# \xe9\ntext: 'a #\xe9'":     "f:2: a value here is not UTF-8",
		"text: |\n  a\n  # \xe9":      "f:3: a value here is not UTF-8",
		"{\n\"text\": \"#\xe9\"}":     "f:2: a value here is not UTF-8",
		"parts: [" + strings.Repeat("[],", 600) + "]": "the rest of the file was not read",
		"# nothing\n":                      "the file is empty",
		"\x1f\x8b\x08\x00\x00\x00\x01\x02": "not a text file",
		"parts: &a [*a]":                   "an alias contains itself",
		bomb:                               "with aliases expanded",
		strings.Repeat("#", MaxSize+1):     "larger than the limit of 4 MiB",
		strings.Repeat("[", 20_000):        "nested more than 100 deep",
		strings.Repeat("[", 200) + strings.Repeat("]", 200):                                 "nested more than 100 deep",
		"parts: [" + strings.Repeat("[],", 60) + "]":                                        "and 10 more problems",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 21) + "]": "with aliases expanded",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", Quote(text), err, want)
		}
	}
}

// sigs.k8s.io/yaml is what kubectl reads a manifest with.
func TestObjectMeansWhatItDoesToKubectl(t *testing.T) {
	const manifest = `{z: yes, q: "yes", mode: 0644, hex: 0x1f, f: 1.50, big: 9007199254740993, day: 2024-01-02, nil: ~, 80: [Off, "<b>", {}], v: 1.2.3}`
	want, err := sigsyaml.YAMLToJSON([]byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := read("object: " + manifest); err != nil || string(got.Object) != string(want) {
		t.Errorf("got  %s, %v\nwant %s", got.Object, err, want)
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("an1 \n\t\u00a0\u200b“”'\":#-|,\\"))),
		rapid.SampledFrom([]string{"null", "No", "010", "1e3", "<<", "2024-01-02"}))
	generator := rapid.Custom(func(t *rapid.T) sample {
		return sample{
			Int:    rapid.Int().Draw(t, "int"),
			Float:  rapid.Float64().Draw(t, "float"),
			Text:   text.Draw(t, "text"),
			Wait:   time.Duration(rapid.Int64Range(-1e17, 1e17).Draw(t, "wait")),
			Size:   size(rapid.Int64Range(0, 1<<20).Draw(t, "size") << rapid.IntRange(0, 30).Draw(t, "shift")),
			Object: `{"a":[1,"1",true,"on",null,1.5e-7],"b":{}}`,
			Parts:  []Part{{Name: text.Draw(t, "name"), On: rapid.Bool().Draw(t, "on")}},
		}
	})
	for seed := range 500 {
		want := generator.Example(seed)
		for _, encode := range []func(any) ([]byte, error){testSchema.YAML, testSchema.JSON} {
			data, err := encode(want)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := read(string(data)); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: %s\ngot  %#v, %v\nwant %#v", seed, data, got, err, want)
			}
		}
	}
}

// FuzzLoad holds that what is read, in any spelling, is written in one that reads back the same.
func FuzzLoad(f *testing.F) {
	f.Add("int: 1,000\nfloat: 0,5\nwait: 1h05m\nsize: 1.5 KiB\ncolour: RED\ntext: “a”\nobject: {a: [yes]}\nparts:\n\t– a")
	f.Add("```json\n// note\n{\"text\": \"a\\/\", \"parts\": [{\"name\": \"b\"}]}\n```")
	f.Add("parts: [&a {name: a}, {<<: *a}]\ntext: |\n  caf\xe9")
	f.Fuzz(func(t *testing.T, text string) {
		want, err := read(text)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\r\x00") {
				t.Errorf("a control character in %q", err)
			}
			return
		}
		data, err := testSchema.YAML(want)
		if got, again := read(string(data)); err != nil || again != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v, %v in %q\ngot  %#v\nwant %#v", err, again, data, got, want)
		}
	})
}

func FuzzPercent(f *testing.F) {
	for _, text := range []string{"10%", "0", "0.1", "1e2%", "%", "5 %", "NaN%", "-0%"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		share, err := ParsePercent[float64](text)
		if err != nil {
			return
		}
		if share != 0 && !strings.HasSuffix(text, "%") {
			t.Errorf("%q has no sign, and was read as %v%%", text, share)
		}
		if again, err := ParsePercent[float64](FormatPercent(share)); err != nil || again != share {
			t.Errorf("%q is %v, and reads back as %v, %v", text, share, again, err)
		}
	})
}
