package outfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/internal/check"
)

func TestAnOpenDescriptorIsAddedTo(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check.Must(t, err)
	defer log.Close()
	fmt.Fprint(log, "earlier ")
	path := fmt.Sprint("/dev/fd/", log.Fd())
	check.Equal(t, "streams", [2]bool{IsStream(path), IsStream(log.Name())}, [2]bool{true, false})
	check.Must(t, Write(path, []byte("later"), 0o666))
	got, err := os.ReadFile(log.Name())
	check.Must(t, err)
	check.Equal(t, "the log", string(got), "earlier later")
}

func TestAPipeWithoutAReaderIsGivenUpOn(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	check.Must(t, syscall.Mkfifo(pipe, 0o600))
	if err := writeThrough(pipe, []byte("x"), time.Millisecond); err == nil || !strings.Contains(err.Error(), "nothing opened it for reading") {
		t.Errorf("got %v", err)
	}
}
