package textfile

import (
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
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge(path, limit)
	}
	return ReadFrom(path, file, limit)
}

// ReadFrom is Read for a stream, which errors call source.
func ReadFrom(source string, from io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if err != nil {
		return nil, CannotRead(source, err)
	}
	if int64(len(data)) > limit {
		return nil, tooLarge(source, limit)
	}
	return data, nil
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
