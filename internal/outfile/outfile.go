// Package outfile writes a file so that a reader, or a crash, finds either the
// old content or the new and never part of one.
package outfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Check reports whether Write could work, without changing what is at path.
func Check(path string) error {
	target, info, err := resolve(path)
	if err != nil || info != nil && !info.Mode().IsRegular() {
		return describe(path, err)
	}
	if info != nil {
		existing, err := os.OpenFile(target, os.O_WRONLY, 0)
		if err != nil {
			return describe(path, err)
		}
		_ = existing.Close() // nothing was written
	}
	draft, err := newDraft(target, 0o600)
	if err != nil {
		return describe(path, err)
	}
	return describe(path, errors.Join(draft.Close(), os.Remove(draft.Name())))
}

// Write replaces the file at path. A new one gets perm, less the umask; an old one
// keeps those of its permissions that perm allows. A device or a pipe is written in place.
func Write(path string, data []byte, perm fs.FileMode) error {
	target, info, err := resolve(path)
	if err != nil {
		return describe(path, err)
	}
	if info != nil {
		if !info.Mode().IsRegular() {
			return describe(path, os.WriteFile(path, data, perm))
		}
		perm &= info.Mode().Perm()
	}
	draft, err := newDraft(target, perm)
	if err != nil {
		return describe(path, err)
	}
	_, err = draft.Write(data)
	if err = cmp.Or(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), target)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // the first error is the one to tell
	}
	return describe(path, err)
}

// resolve follows links, so that they stay links. info is nil if there is no file yet.
func resolve(path string) (target string, info fs.FileInfo, err error) {
	switch info, err = os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return path, nil, nil
	case err != nil:
		return "", nil, err
	case info.IsDir():
		return "", nil, errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return path, info, nil
	}
	target, err = filepath.EvalSymlinks(path)
	return target, info, err
}

func newDraft(target string, perm fs.FileMode) (*os.File, error) {
	dir, _ := filepath.Split(target)
	return os.OpenFile(filepath.Join(dir, ".cpload-"+rand.Text()[:10]+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
}

// describe names the file that the user asked for, not the draft.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	var onPath *fs.PathError
	if errors.As(err, &onPath) {
		err = onPath.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
