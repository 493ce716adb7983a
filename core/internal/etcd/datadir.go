package etcd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

var (
	// ErrInUse means that another core is running on the data folder.
	ErrInUse = errors.New("in use by another core")
	// ErrNotRunning means that no core is running on the data folder.
	ErrNotRunning = errors.New("no core is running on it; start one with serve --etcd-data-dir")
)

// A data folder holds these files and one folder of etcd's for each member.
// Every later release must open it.
const (
	layoutFormat = 1
	layoutFile   = "cluster.json"
	layoutDraft  = layoutFile + ".tmp"
	lockFile     = "cluster.lock"
)

type layout struct {
	Format    int       `json:"format"`
	Members   int       `json:"members"`
	Addresses []address `json:"addresses"`
}

// address is where one member listens, as host:port.
type address struct {
	Client string `json:"client"`
	Peer   string `json:"peer"`
}

func (l layout) endpoints() []string {
	endpoints := make([]string, len(l.Addresses))
	for i, a := range l.Addresses {
		endpoints[i] = "http://" + a.Client
	}
	return endpoints
}

// EndpointsIn returns the endpoints of the core now running on dir, or ErrNotRunning.
func EndpointsIn(dir string) ([]string, error) {
	lock, err := fileutil.TryLockFile(filepath.Join(dir, lockFile), os.O_WRONLY, 0o600)
	var l layout
	switch {
	case err == nil:
		_ = lock.Close()
		err = ErrNotRunning
	case errors.Is(err, fileutil.ErrLocked):
		l, err = readLayout(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNotRunning
	}
	if err != nil {
		return nil, fmt.Errorf("data folder %s: %w", dir, err)
	}
	return l.endpoints(), nil
}

// lockDir claims dir. The kernel drops the lock when the process ends, however it ends.
func lockDir(dir string) (*fileutil.LockedFile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := checkOurs(dir); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // a folder needs its search bit
		return nil, err
	}
	lock, err := fileutil.TryLockFile(filepath.Join(dir, lockFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("%w; stop that one, or choose another folder", ErrInUse)
	}
	return lock, err
}

// checkOurs comes before any change to dir, so that a mistyped path is left as it was.
func checkOurs(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if _, err := readLayout(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if !slices.Contains([]string{lockFile, layoutDraft, "lost+found"}, entry.Name()) {
			return fmt.Errorf("it holds %q and is not a core's data folder; choose a new or empty folder", entry.Name())
		}
	}
	return nil
}

func readLayout(dir string) (layout, error) {
	var l layout
	content, err := os.ReadFile(filepath.Join(dir, layoutFile)) //nolint:gosec // the user names the folder
	if err != nil {
		return l, err
	}
	// A newer format may not fit the struct, and its number is the better explanation.
	err = json.Unmarshal(content, &l)
	if l.Format > layoutFormat {
		return l, fmt.Errorf("it has format %d and this release reads format %d; use a newer release, or another folder", l.Format, layoutFormat)
	}
	if err != nil || l.Format < 1 || l.Members < 1 || len(l.Addresses) != l.Members {
		return l, fmt.Errorf("its %s is damaged or is not a core's; restore it, or choose another folder", layoutFile)
	}
	return l, nil
}

// planLayout settles and records the addresses for this start. It needs the lock.
func planLayout(dir string, members int) (layout, error) {
	l, err := readLayout(dir)
	if errors.Is(err, fs.ErrNotExist) {
		l = layout{Format: layoutFormat, Members: members, Addresses: make([]address, members)}
	} else if err != nil {
		return l, err
	}
	if l.Members != members {
		return l, fmt.Errorf("its etcd member count is %d, not %d; ask for %[1]d, or choose another folder", l.Members, members)
	}
	var held reservations
	defer held.release()
	for i := range l.Addresses {
		a := &l.Addresses[i]
		// Peers know each other's addresses from the raft log, so those cannot move.
		// A lone member does not listen on its own.
		if a.Peer == "" {
			a.Peer, err = held.fresh()
		} else if members > 1 {
			err = held.reserve(a.Peer)
		} else {
			err = nil
		}
		if err != nil {
			return l, fmt.Errorf("etcd member %d cannot have its peer address; free the port and start again: %w", i, err)
		}
	}
	for i := range l.Addresses {
		if a := &l.Addresses[i]; a.Client == "" || held.reserve(a.Client) != nil {
			if a.Client, err = held.fresh(); err != nil {
				return l, err
			}
		}
	}
	return l, writeLayout(dir, l)
}

func writeLayout(dir string, l layout) error {
	content, err := json.MarshalIndent(l, "", "  ")
	if err != nil {
		return err
	}
	draft, err := os.OpenFile(filepath.Join(dir, layoutDraft), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) //nolint:gosec // the user names the folder
	if err != nil {
		return err
	}
	_, err = draft.Write(append(content, '\n'))
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), filepath.Join(dir, layoutFile)); err != nil {
		return err
	}
	folder, err := fileutil.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(fileutil.Fsync(folder), folder.Close())
}

// reservations hold ports while the rest are chosen, so that none is chosen twice.
type reservations []net.Listener

func (r *reservations) reserve(hostPort string) error {
	if host, _, _ := net.SplitHostPort(hostPort); host != "127.0.0.1" {
		return fmt.Errorf("%q is not on 127.0.0.1", hostPort)
	}
	listener, err := net.Listen("tcp", hostPort)
	if err == nil {
		*r = append(*r, listener)
	}
	return err
}

// fresh picks below the ephemeral range, where an outgoing connection
// cannot take the port while its member is stopped.
func (r *reservations) fresh() (hostPort string, err error) {
	for range 100 {
		hostPort = fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(18000)) //nolint:gosec // no secret
		if err = r.reserve(hostPort); err == nil {
			return hostPort, nil
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

func (r *reservations) release() {
	for _, listener := range *r {
		_ = listener.Close()
	}
}
