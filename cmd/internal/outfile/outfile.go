package outfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// readerTimeout is how long a named pipe may be without a reader.
	readerTimeout = 30 * time.Second
	// maxLinks is as many as Linux follows.
	maxLinks = 40
)

// IsStream reports whether Write adds to what is at path, as it does to a device, a
// pipe or one of this process's open descriptors, and so should be called only once.
func IsStream(path string) bool {
	target, info, err := resolve(path)
	return err == nil && isStream(target, info)
}

func isStream(target string, info fs.FileInfo) bool {
	return info != nil && (!info.Mode().IsRegular() || isDescriptor(target))
}

// isDescriptor reports whether a path names an open file by its number, as /dev/stdout does by way of a link.
func isDescriptor(path string) bool {
	dir, err := os.Stat(filepath.Dir(path))
	descriptors, noDescriptors := os.Stat("/dev/fd")
	return err == nil && noDescriptors == nil && os.SameFile(dir, descriptors)
}

// Check reports whether Write could work, without changing what is at path.
func Check(path string) error {
	target, info, err := resolve(path)
	if err != nil || isStream(target, info) {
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
// keeps those of its permissions that perm allows. A stream is written through.
func Write(path string, data []byte, perm fs.FileMode) error {
	target, info, err := resolve(path)
	if err != nil {
		return describe(path, err)
	}
	if isStream(target, info) {
		return describe(path, writeThrough(target, data, readerTimeout))
	}
	if info != nil {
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

// writeThrough waits for a named pipe's reader, but not for ever.
func writeThrough(path string, data []byte, timeout time.Duration) error {
	opened, failed, late := make(chan *os.File), make(chan error, 1), make(chan struct{})
	defer close(late)
	go func() {
		stream, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			failed <- err
			return
		}
		select {
		case opened <- stream:
		case <-late:
			stream.Close()
		}
	}()
	select {
	case stream := <-opened:
		_, err := stream.Write(data)
		return cmp.Or(err, stream.Close())
	case err := <-failed:
		return err
	case <-time.After(timeout):
		return fmt.Errorf("nothing opened it for reading within %s", timeout)
	}
}

// resolve follows links, even to a file that is yet to be made, so that they stay links. info is nil if there is no file yet.
func resolve(path string) (target string, info fs.FileInfo, err error) {
	switch info, err = os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", nil, err
	case info.IsDir():
		return "", nil, errors.New("it is a folder")
	}
	for range maxLinks {
		next, notALink := os.Readlink(path)
		if notALink != nil || isDescriptor(path) {
			break
		}
		if !filepath.IsAbs(next) {
			dir, _ := filepath.Split(path)
			next = dir + next // Join would drop a ".." along with the link before it
		}
		path = next
	}
	return path, info, nil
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
