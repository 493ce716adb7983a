package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Read returns a file's bytes as they are, and refuses one of more than limit.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, CannotRead(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular() || info.Size() == 0: // a pipe or a device
		return ReadFrom(path, file, limit)
	case info.Size() > limit:
		return nil, tooLarge(path, limit)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, CannotRead(path, err)
	}
	return data, nil
}

// maxHeld is how much of a stream is kept in memory until it is known to end within its limit.
const maxHeld = 64 << 20

// ReadFrom is Read for a stream, which errors call source.
func ReadFrom(source string, from io.Reader, limit int64) ([]byte, error) {
	from = io.LimitReader(from, limit+1)
	data, err := io.ReadAll(io.LimitReader(from, maxHeld+1))
	size := int64(len(data))
	if err == nil && size > maxHeld && size <= limit {
		data, size, err = spool(io.MultiReader(bytes.NewReader(data), from), limit)
	}
	if err != nil {
		return nil, CannotRead(source, err)
	}
	if size > limit {
		return nil, tooLarge(source, limit)
	}
	return data, nil
}

// spool measures a stream in a temporary file, and returns it if it is within the limit.
func spool(from io.Reader, limit int64) (data []byte, size int64, err error) {
	file, err := os.CreateTemp("", "cpload-input-")
	if err != nil {
		return nil, 0, errors.New("so long a stream needs a temporary folder; give it as a file, or set TMPDIR")
	}
	defer func() { _ = os.Remove(file.Name()) }() // the system empties that folder in the end
	defer file.Close()
	if size, err = io.Copy(file, from); err == nil && size <= limit {
		data, err = os.ReadFile(file.Name())
	}
	return data, size, err
}

func tooLarge(source string, limit int64) error {
	return fmt.Errorf("%s is over %d MiB, the most that is read; is it the right file?", source, limit>>20)
}

// CannotRead names the path once.
func CannotRead(path string, err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}
