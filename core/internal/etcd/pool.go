package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

// avoidFor is how long a connection and its endpoint are avoided after a failure.
const avoidFor = time.Second

var errClosed = errors.New("the etcd store has been closed")

// conn uses etcd's gRPC stubs directly, because clientv3 retries on its own.
type conn struct {
	*grpc.ClientConn
	kv       pb.KVClient
	endpoint *endpoint
	busy     atomic.Int64
	failed   failure
	count    func()
}

type endpoint struct {
	name   string
	first  *conn
	failed failure
	// reportsProgress is set once the endpoint has answered a request for progress.
	reportsProgress atomic.Bool
}

// failure is when something last failed.
type failure struct{ at atomic.Pointer[time.Time] }

func (f *failure) note() { f.at.Store(new(time.Now())) }

func (f *failure) recent() bool {
	at := f.at.Load()
	return at != nil && time.Since(*at) < avoidFor
}

// connect takes a URL that the core's settings have checked. It speaks TLS if it has a config.
func connect(endpoint string, config *tls.Config) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	_, hostPort, _ := strings.Cut(endpoint, "://")
	return grpc.NewClient("passthrough:///"+hostPort,
		grpc.WithTransportCredentials(security),
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 10 * time.Second,
		}))
}

// trouble is 0 for a healthy connection, and higher the less it can be trusted.
func (c *conn) trouble() int {
	state := c.GetState()
	if state == connectivity.Idle {
		c.Connect()
	}
	switch {
	case state == connectivity.TransientFailure:
		return 4
	case state != connectivity.Ready:
		return 3
	case c.failed.recent():
		return 2
	case c.endpoint.failed.recent():
		return 1
	}
	return 0
}

func (c *conn) suspect() {
	c.failed.note()
	c.endpoint.failed.note()
}

// pick returns the least busy of the healthiest connections. Equals take turns.
func (s *Store) pick() *conn {
	var best *conn
	bestTrouble, bestBusy := math.MaxInt, int64(0)
	start, n := s.turn.Add(1), uint64(len(s.conns))
	for i := range n {
		c := s.conns[(start+i)%n]
		if trouble, busy := c.trouble(), c.busy.Load(); trouble < bestTrouble || trouble == bestTrouble && busy < bestBusy {
			best, bestTrouble, bestBusy = c, trouble, busy
		}
	}
	return best
}

type call func(context.Context, *conn) error

// attempt makes one call within timeout, and words its error as etcd's own client does.
func (s *Store) attempt(ctx context.Context, c *conn, timeout time.Duration, do call) error {
	c.count()
	c.busy.Add(1)
	defer c.busy.Add(-1)
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := do(bounded, c)
	if err == nil {
		return nil
	}
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done() // the server can notice the deadline a moment before the context does
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case s.life.Err() != nil:
		return errClosed
	case bounded.Err() != nil, status.Code(err) == codes.DeadlineExceeded, status.Convert(err).Message() == context.DeadlineExceeded.Error():
		err = rpctypes.ErrTimeout
	default:
		err = etcdError(err)
	}
	if transient(err) {
		c.suspect()
	}
	return err
}

// etcdError drops the gRPC wrapping from the errors that etcd names.
func etcdError(err error) error {
	var named rpctypes.EtcdError
	if errors.As(rpctypes.Error(err), &named) && strings.HasPrefix(named.Error(), "etcdserver: ") {
		return named
	}
	return err
}

// retry repeats a call after transient errors. The call must be safe to repeat.
func (s *Store) retry(ctx context.Context, do call) error {
	return s.retryWhile(ctx, transient, do)
}

func (s *Store) retryWhile(ctx context.Context, again func(error) bool, do call) error {
	for n := 1; ; n++ {
		err := s.attempt(ctx, s.pick(), s.options.Timeout, do)
		if err == nil || !again(err) || n >= s.options.Attempts {
			return err
		}
		if !pause.For(ctx, time.Duration(n)*s.options.Backoff) {
			return ctx.Err()
		}
	}
}

// transient reports whether another attempt might succeed.
func transient(err error) bool {
	code := status.Code(err)
	var named rpctypes.EtcdError
	if errors.As(err, &named) {
		code = named.Code()
	}
	return code == codes.Unavailable || code == codes.Canceled || code == codes.Internal || turnedAway(err)
}

// turnedAway reports whether etcd refused a call for now, before proposing it.
func turnedAway(err error) bool {
	err = etcdError(err)
	return errors.Is(err, rpctypes.ErrNoLeader) || errors.Is(err, rpctypes.ErrTooManyRequests) ||
		status.Convert(err).Message() == "raft proposal dropped"
}
