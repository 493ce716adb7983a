package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

const (
	startTimeout  = 2 * time.Minute
	leaderTimeout = 15 * time.Second
)

var errClusterClosed = errors.New("the embedded etcd has been closed")

// ClusterOptions describe embedded members.
type ClusterOptions struct {
	Dir     string // empty for a temporary folder, which is not synced and which Close removes
	Members int    // 1, 3 or 5
	Quota   int64  // bytes; 0 is etcd's default of 2 GiB
}

// Cluster is a set of etcd members in this process, on loopback. They count from 0.
type Cluster struct {
	options ClusterOptions
	dir     string
	layout  layout

	mu      sync.Mutex
	lock    *fileutil.LockedFile // nil once closed
	members []*member            // nil where stopped
	// closing is done when a stopped member has let go of its ports and files.
	closing []sync.WaitGroup
}

type member struct {
	etcd *embed.Etcd
	grpc atomic.Pointer[grpc.Server] // nil until it serves clients
}

// StartCluster returns once every member serves clients.
func StartCluster(ctx context.Context, o ClusterOptions) (*Cluster, error) {
	c := &Cluster{options: o, dir: o.Dir, members: make([]*member, o.Members), closing: make([]sync.WaitGroup, o.Members)}
	if o.Dir == "" {
		var err error
		if c.dir, err = os.MkdirTemp("", "cpload-etcd-"); err != nil {
			return nil, fmt.Errorf("make a folder for etcd: %w", err)
		}
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("data folder %s: %w", c.dir, err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.lock, err = lockDir(c.dir); err != nil {
		return err
	}
	if c.layout, err = planLayout(c.dir, c.options.Members); err != nil {
		return err
	}
	for i := range c.members {
		if err := c.StartMember(ctx, i); err != nil {
			return err
		}
	}
	timeout := time.After(startTimeout)
	for i, m := range c.members {
		select {
		case <-m.etcd.Server.ReadyNotify():
		case <-m.etcd.Server.StopNotify():
			return fmt.Errorf("etcd member %d stopped while starting", i)
		case <-timeout:
			return fmt.Errorf("etcd member %d was not ready after %s", i, startTimeout)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Endpoints are the members' client URLs, in order.
func (c *Cluster) Endpoints() []string { return c.layout.endpoints() }

// Leader returns the member that leads, waiting out an election.
func (c *Cluster) Leader(ctx context.Context) (int, error) {
	for deadline := time.Now().Add(leaderTimeout); time.Now().Before(deadline); {
		if leader := c.leader(); leader >= 0 {
			return leader, nil
		}
		if !pause.For(ctx, 20*time.Millisecond) {
			return 0, fmt.Errorf("etcd has no leader: %w", ctx.Err())
		}
	}
	return 0, fmt.Errorf("etcd has had no leader for %s", leaderTimeout)
}

// leader goes by term, since a deposed leader may not know it yet. It is -1 for none.
func (c *Cluster) leader() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	leader, term := -1, uint64(0)
	for i, m := range c.members {
		if m == nil {
			continue
		}
		if s := m.etcd.Server; s.Leader() == s.MemberID() && s.Term() >= term {
			leader, term = i, s.Term()
		}
	}
	return leader
}

// StopMember ends a member as a crash would: its connections break, and it
// does not hand over leadership.
func (c *Cluster) StopMember(i int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.check(i); err != nil {
		return err
	}
	m := c.members[i]
	if m == nil {
		return errors.New("it is stopped already")
	}
	m.halt()
	c.members[i] = nil
	c.closing[i].Go(m.etcd.Close) // which can take a second, when the member is long dead
	return nil
}

func (m *member) halt() {
	// Close alone would hand over leadership, and wait for watches to end.
	if server := m.grpc.Load(); server != nil {
		server.Stop()
	}
	m.etcd.Server.HardStop()
}

// StartMember starts a member on its old addresses, unless it is running.
// It does not wait for it to rejoin, which takes a quorum.
func (c *Cluster) StartMember(ctx context.Context, i int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := errors.Join(ctx.Err(), c.check(i)); err != nil || c.members[i] != nil {
		return err
	}
	c.closing[i].Wait()
	m, config := &member{}, c.config(i)
	config.ServiceRegister = m.grpc.Store
	var err error
	if m.etcd, err = embed.StartEtcd(config); err != nil {
		return fmt.Errorf("start etcd member %d: %w", i, err)
	}
	c.members[i] = m
	return nil
}

func (c *Cluster) check(i int) error {
	if c.lock == nil {
		return errClusterClosed
	}
	if i < 0 || i >= len(c.members) {
		return fmt.Errorf("there is no etcd member %d: they count from 0 to %d", i, len(c.members)-1)
	}
	return nil
}

func memberName(i int) string { return fmt.Sprintf("member-%d", i) }

func (c *Cluster) config(i int) *embed.Config {
	urls := func(hostPort string) []url.URL { return []url.URL{{Scheme: "http", Host: hostPort}} }
	var peers []string
	for j, a := range c.layout.Addresses {
		peers = append(peers, memberName(j)+"=http://"+a.Peer)
	}
	own := c.layout.Addresses[i]
	config := embed.NewConfig()
	config.Name, config.Dir = memberName(i), filepath.Join(c.dir, memberName(i))
	config.InitialCluster = strings.Join(peers, ",")
	config.ListenClientUrls, config.AdvertiseClientUrls = urls(own.Client), urls(own.Client)
	config.ListenPeerUrls, config.AdvertisePeerUrls = urls(own.Peer), urls(own.Peer)
	config.TickMs, config.ElectionMs = 100, 1000
	if len(c.members) == 1 {
		// Nobody calls a lone member's peer port, and it cannot lose an election.
		config.ListenPeerUrls = urls("127.0.0.1:0")
		config.TickMs, config.ElectionMs = 10, 100
	}
	config.QuotaBackendBytes = c.options.Quota
	config.UnsafeNoFsync = c.options.Dir == ""
	config.EnableGRPCGateway = false
	// No handler may still be reading when stop closes the database.
	config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.WaitForHandlers(true)}
	// Only what ends the process is worth a line.
	encoder := zapcore.NewConsoleEncoder(zap.NewProductionEncoderConfig())
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(encoder, os.Stderr, zap.PanicLevel)).Named("etcd"))
	return config
}

// Close stops every member and frees the data folder.
func (c *Cluster) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, m := range c.members {
		if m != nil {
			c.closing[i].Go(func() { m.halt(); m.etcd.Close() })
		}
	}
	for i := range c.closing {
		c.closing[i].Wait()
	}
	clear(c.members)
	var err error
	if c.lock != nil {
		err, c.lock = c.lock.Close(), nil
	}
	if c.options.Dir == "" {
		err = errors.Join(err, os.RemoveAll(c.dir))
	}
	return err
}
