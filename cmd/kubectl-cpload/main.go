// Command kubectl-cpload is a kubectl plugin that load-tests and benchmarks
// Kubernetes control planes.
package main

import (
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has
	"k8s.io/klog/v2"

	"github.com/cpload/kubectl-cpload/cmd/internal/cli"
)

// version is set by the linker.
var version string

// heapFloor is how much more garbage the collector waits for: the live heap of most runs
// is so small that it would start every thousand requests. Unlike a higher GOGC, a floor
// does not multiply the heap of a large run.
const heapFloor = 16 << 20

func main() {
	defer runtime.KeepAlive(make([]byte, heapFloor)) // never written, so never resident

	// The libraries log each failed request. Those are counted and reported by cause instead.
	klog.SetLogger(logr.Discard())
	log.SetOutput(io.Discard)

	// A closed stdout must not end the process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it
		signal.Notify(signals, syscall.SIGHUP)
	}

	os.Exit(cli.Main(os.Args[1:], cli.Process{
		In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Signals: signals, Version: buildVersion(),
	}))
}

// buildVersion falls back on what `go install` recorded.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
