package profiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/internal/textfile"
)

// maxFile is above the parser's own limit, so that the parser can say what a file of another kind is.
const maxFile = 64 << 20

// maxTemplates bounds all of a profile's template files together.
const maxTemplates = 16 << 20

// Source is a profile that has been read but not parsed.
type Source struct {
	// Name is what errors call it.
	Name string
	Text []byte
	// Dir is the folder that the files which it names are relative to. Empty is the current one.
	Dir string
	// Files are those that Open and Parse have read.
	Files []string
}

// Open takes a built-in's name or a file's. A built-in wins over a file of the same name.
func Open(name string) (Source, error) {
	builtin, notBuiltin := LookupBuiltin(name)
	if notBuiltin == nil {
		return Source{Name: name, Text: builtin.Text}, nil
	}
	text, err := textfile.Read(name, maxFile)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, `./\`) {
		err = fmt.Errorf("there is no file %s, and %w", name, notBuiltin)
	}
	if strings.HasPrefix(name, "/dev/") { // a pipe has no folder of its own
		return Source{Name: name, Text: text}, err
	}
	return Source{Name: name, Text: text, Dir: filepath.Dir(name), Files: []string{name}}, err
}

// Load opens and parses a built-in profile or a file.
func Load(name string) (*Profile, error) {
	source, err := Open(name)
	if err != nil {
		return nil, err
	}
	return source.Parse(nil)
}

// readTemplates expands each templateFile.
func (s *Source) readTemplates(doc *strictyaml.Document, p *Profile, known scope) error {
	var problems strictyaml.Problems
	read, total := map[string]Manifest{}, 0
	for i := range p.Spec.Objects {
		set, at := &p.Spec.Objects[i], item("spec.objects", i)+".templateFile"
		if set.TemplateFile == "" {
			continue
		}
		path := filepath.FromSlash(strings.ReplaceAll(set.TemplateFile, `\`, "/"))
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Dir, path)
		}
		var err error
		if read[path] == "" {
			read[path], err = readTemplate(path, known)
			s.Files = append(s.Files, path)
		}
		total += len(read[path])
		switch {
		case set.Template != "":
			problems.Addf(at, "excludes template; keep one")
		case err != nil:
			problems.Addf(at, "%v", err)
		case total > maxTemplates:
			problems.Addf(at, "the template files come to more than the limit of %d MiB", maxTemplates>>20)
		}
		if len(problems) > 0 {
			return doc.Err(problems)
		}
		set.Template, set.TemplateFile = read[path], ""
	}
	return nil
}

func readTemplate(path string, known scope) (template Manifest, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a plain file", path)
	}
	text, err := textfile.Read(path, strictyaml.MaxSize)
	if err != nil {
		return "", err
	}
	doc, err := strictyaml.Load(path, text)
	if err != nil {
		return "", err
	}
	doc.Use(known)
	schema.Decode(doc, &template)
	return template, doc.Err(nil)
}
