package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/cpload/kubectl-cpload/profiles"
)

// maxDocument is above the parsers' own limit, so that they are the ones to explain it.
const maxDocument = 64 << 20

// readInput reads at most limit bytes of a file, or of stdin for "-". source names it in messages.
func (a *app) readInput(path string, limit int64) (source string, data []byte, err error) {
	from, source := a.In, "stdin"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return path, nil, cannotRead(path, err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			return path, nil, tooLarge(path, limit)
		}
		from, source = file, path
	}
	if data, err = io.ReadAll(io.LimitReader(from, limit+1)); err != nil {
		return source, nil, cannotRead(source, err)
	}
	if int64(len(data)) > limit {
		return source, nil, tooLarge(source, limit)
	}
	return source, data, nil
}

func tooLarge(source string, limit int64) error {
	return usagef("%s is over %d MiB, the most that is read; is it the right file?", source, limit>>20)
}

func cannotRead(path string, err error) error {
	var onPath *fs.PathError
	if errors.As(err, &onPath) {
		err = onPath.Err
	}
	return usagef("cannot read %s: %w", path, err)
}

// loadProfile takes a built-in's name, a file or "-". A built-in wins over a file of the same name.
func (a *app) loadProfile(name string) (*profiles.Profile, error) {
	builtin, notBuiltin := profiles.LookupBuiltin(name)
	source, data := name, builtin.Text
	if notBuiltin != nil {
		var err error
		if source, data, err = a.readInput(name, maxDocument); err != nil {
			if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, `./\`) {
				err = badInput(fmt.Errorf("there is no file %s, and %w", name, notBuiltin))
			}
			return nil, err
		}
	}
	profile, err := profiles.Parse(source, data)
	return profile, badInput(err)
}
