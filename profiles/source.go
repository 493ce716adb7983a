package profiles

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/textfile"
)

// maxFile is above the parser's own limit, so that the parser can say what a file of another kind is.
const maxFile = 64 << 20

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
