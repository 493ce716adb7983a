package profiles

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/internal/textfile"
)

const ourVariables = "$(params.NAME), $(object.index), $(object.name) or $(write.number)"

// readTemplates leaves each set with one object in its template, and adds the parts of those that had several.
// A file counts towards the profile's budget
// once for each set that names it, since each holds a copy.
func (s *Source) readTemplates(doc *strictyaml.Document, p *Profile, known scope) error {
	sets := p.Spec.Objects
	if len(sets) > maxItems {
		return nil // the profile is refused for that
	}
	refuse := func(i int, field string, err error) error {
		return doc.Err(strictyaml.Problems{{Path: item("spec.objects", i) + field, Message: err.Error()}})
	}
	for i, set := range sets {
		if err := s.reserveTemplate(doc, set); err != nil {
			return refuse(i, ".templateFile", err)
		}
	}
	var parts []ObjectSet
	for i := range sets {
		set, field, file := &sets[i], ".template", ""
		var err error
		if set.TemplateFile != "" {
			set.Template, err = readTemplate(doc, s.pathOf(set.TemplateFile), known)
			set.TemplateFile, field, file = "", ".templateFile", set.TemplateFile+": "
		}
		if err != nil {
			return refuse(i, field, err)
		}
		more, err := set.split()
		if err != nil {
			return refuse(i, field, fmt.Errorf("%s%w", file, err))
		}
		parts = append(parts, more...)
	}
	p.Spec.Objects = append(sets, parts...)
	return nil
}

func (s *Source) pathOf(file string) string {
	path := filepath.FromSlash(strings.ReplaceAll(file, `\`, "/"))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.Dir, path)
}

func (s *Source) reserveTemplate(doc *strictyaml.Document, set ObjectSet) error {
	if set.TemplateFile == "" {
		return nil
	}
	path := s.pathOf(set.TemplateFile)
	if !slices.Contains(s.Files, path) {
		s.Files = append(s.Files, path)
	}
	switch info, err := os.Stat(path); {
	case set.Template != "":
		return errors.New("excludes template; keep one")
	case err != nil:
		return textfile.CannotRead(path, err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file", path)
	default:
		return doc.Reserve(info.Size())
	}
}

func readTemplate(profile *strictyaml.Document, path string, known scope) (template Manifest, err error) {
	text, err := textfile.Read(path, strictyaml.MaxSize)
	if err != nil {
		return "", err
	}
	doc, err := profile.LoadPart(path, text)
	if err != nil {
		return "", offerVariables(err)
	}
	if err := doc.Use(known); err != nil {
		return "", err
	}
	schema.Decode(doc, &template)
	return template, doc.Err(nil)
}

func offerVariables(err error) error {
	if errors.As(err, new(strictyaml.TemplatedError)) {
		return fmt.Errorf("%w with a value or with %s", err, ourVariables)
	}
	return err
}

// goTemplating warns of {{ }} in a template or a body. It cannot be an error, since workflows and alerting rules mean theirs.
// It names fields and quotes no value, which may be a secret.
func goTemplating(what, document string) []string {
	const maxNamed = 3
	if !strings.Contains(document, "{{") {
		return nil
	}
	var fields []string
	var visit func(path string, value gjson.Result)
	visit = func(path string, value gjson.Result) {
		if value.Type != gjson.JSON {
			if braces.MatchString(path) || braces.MatchString(value.Str) {
				fields = append(fields, strictyaml.Quote(path[1:]))
			}
			return
		}
		value.ForEach(func(key, inner gjson.Result) bool {
			if strings.Contains(key.Str, "{{") || strings.Contains(path, "{{") || strings.Contains(inner.Raw, "{{") {
				visit(path+"."+key.String(), inner)
			}
			return len(fields) <= maxNamed
		})
	}
	if visit("", gjson.Parse(document)); len(fields) == 0 {
		return nil
	}
	if len(fields) > maxNamed {
		fields[maxNamed] = "and more"
	}
	return []string{fmt.Sprintf("%s has {{ }} in %s, which is not filled in; if that is Go templating, as in Helm or kube-burner, "+
		"render it first, or write %s, and use the set's size for filler", what, strings.Join(fields, ", "), ourVariables)}
}

var braces = regexp.MustCompile(`(?s)\{\{.*\}\}`)
