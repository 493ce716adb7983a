package alarm

import (
	"context"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cpload/kubectl-cpload/internal/ranked"
)

// longestWait keeps times far from overflow, and within a 32-bit timespec. Sleep waits again for the rest.
const longestWait = 24 * time.Hour

var processClock = sync.OnceValue(newClock)

// wait returns when d has passed or ctx has ended. It may return sooner, once, if the timerfd fails.
func wait(ctx context.Context, d time.Duration) { processClock().wait(ctx, d) }

// clock wakes sleepers from one timerfd, which Go's network poller watches as it would a socket.
//
// It has no goroutine of its own. One of the sleepers waits on the timerfd for all of them, and passes that job on when it
// leaves. So a lone sleeper is woken by the poller directly, which saves waking a second thread.
type clock struct {
	start time.Time // times are kept as the time since
	fd    int
	timer *os.File
	raw   syscall.RawConn

	mu       sync.Mutex
	broken   bool
	watched  bool // a sleeper is waiting on the timerfd, which is then set for the first sleeper
	sleepers ranked.Heap[*sleeper]
}

type sleeper struct {
	at    time.Duration
	index int           // its place in clock.sleepers, or -1 once it is due
	nudge chan struct{} // it is due, or is needed to watch the timerfd; nil until it has waited for that
}

func newClock() *clock {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return &clock{broken: true}
	}
	timer := os.NewFile(uintptr(fd), "timerfd")
	raw, err := timer.SyscallConn()
	return &clock{start: time.Now(), fd: fd, timer: timer, raw: raw, broken: err != nil}
}

func (c *clock) wait(ctx context.Context, d time.Duration) {
	s := &sleeper{at: time.Since(c.start) + min(d, longestWait)}
	c.mu.Lock()
	if c.broken {
		c.mu.Unlock()
		waitOnRuntime(ctx, d)
		return
	}
	defer c.mu.Unlock()
	stop := context.AfterFunc(ctx, func() { c.cutShort(s) })
	defer stop()

	c.sleepers.Add(s)
	if c.watched && s.index == 0 {
		c.set()
	}
	for s.index >= 0 {
		if c.watched {
			c.follow(s)
		} else {
			c.watch(s)
		}
	}
	if !c.watched && len(c.sleepers) > 0 {
		c.sleepers[0].wake()
	}
}

// follow waits for a nudge, and lets go of the lock meanwhile.
func (c *clock) follow(s *sleeper) {
	s.nudge = make(chan struct{}, 1)
	c.mu.Unlock()
	<-s.nudge
	c.mu.Lock()
}

// watch waits on the timerfd until s is due, and lets go of the lock meanwhile.
func (c *clock) watch(s *sleeper) {
	c.watched = true
	c.mu.Unlock()
	// This calls ring now, and each time the timer expires. Nothing needs to be read: setting the timer again clears it.
	err := c.raw.Read(func(uintptr) bool { return c.ring(s) })
	c.mu.Lock()
	c.watched = false
	if err != nil {
		c.giveUp()
	}
}

// ring wakes the sleepers that are due, and reports whether the watcher is one of them. It takes the lock.
func (c *clock) ring(watcher *sleeper) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wakeUpTo(time.Since(c.start))
	if watcher.index >= 0 {
		c.set()
	}
	return watcher.index < 0
}

// cutShort makes a sleeper due now. It takes the lock.
func (c *clock) cutShort(s *sleeper) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.index >= 0 {
		s.at = 0
		c.sleepers.Fix(s)
		c.set()
	}
}

// set makes the timerfd expire when the first sleeper is due.
func (c *clock) set() {
	d := max(1, c.sleepers[0].at-time.Since(c.start)) // zero would stop the timer
	if unix.TimerfdSettime(c.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) != nil {
		c.giveUp()
	}
}

// giveUp sends every sleeper, now and later, to the runtime's timers.
func (c *clock) giveUp() {
	c.broken = true
	c.wakeUpTo(math.MaxInt64)
	_ = c.timer.SetReadDeadline(c.start) // this fails only if the file cannot be waited on, and then nobody is waiting
}

func (c *clock) wakeUpTo(t time.Duration) {
	for len(c.sleepers) > 0 && c.sleepers[0].at <= t {
		c.sleepers.Remove(c.sleepers[0]).wake()
	}
}

func (s *sleeper) wake() {
	select {
	case s.nudge <- struct{}{}:
	default:
	}
}

func (s *sleeper) Before(other *sleeper) bool { return s.at < other.at }
func (s *sleeper) Place() *int                { return &s.index }
