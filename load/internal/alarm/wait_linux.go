package alarm

import (
	"container/heap"
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// longestWait keeps times far from overflow, and within a 32-bit timespec. Sleep waits again for the rest.
const longestWait = 24 * time.Hour

var processClock = sync.OnceValue(startClock)

// wait returns when d has passed or ctx has ended. It may return sooner, once, if the timerfd fails.
func wait(ctx context.Context, d time.Duration) { processClock().wait(ctx, d) }

// clock wakes sleepers from one timerfd, which Go's network poller watches as it would a socket.
type clock struct {
	start time.Time // times are kept as the time since
	fd    int

	mu       sync.Mutex
	broken   bool
	sleepers sleepers // the timerfd is set for the first, or for earlier
}

type sleeper struct {
	at    time.Duration
	index int           // its place in clock.sleepers, or -1
	wake  chan struct{} // gets one value when it leaves clock.sleepers by the clock's doing
}

var spareSleepers = sync.Pool{New: func() any { return &sleeper{wake: make(chan struct{}, 1)} }}

func startClock() *clock {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	c := &clock{start: time.Now(), fd: fd, broken: err != nil}
	if err == nil {
		go c.run(os.NewFile(uintptr(fd), "timerfd"))
	}
	return c
}

func (c *clock) wait(ctx context.Context, d time.Duration) {
	s := spareSleepers.Get().(*sleeper)
	defer spareSleepers.Put(s)
	s.at = time.Since(c.start) + min(d, longestWait)

	c.mu.Lock()
	if c.broken {
		c.mu.Unlock()
		waitOnRuntime(ctx, d)
		return
	}
	heap.Push(&c.sleepers, s)
	if s.index == 0 {
		c.set()
	}
	c.mu.Unlock()

	select {
	case <-s.wake:
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.index >= 0 {
			heap.Remove(&c.sleepers, s.index)
		} else {
			<-s.wake
		}
	}
}

// run lasts as long as the process, unless the timerfd fails.
func (c *clock) run(timer *os.File) {
	defer timer.Close()
	if raw, err := timer.SyscallConn(); err == nil {
		// This calls ring each time the timer expires. Nothing needs to be read: setting the timer again clears it.
		_ = raw.Read(func(uintptr) bool { return c.ring() })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.giveUp()
}

// ring wakes the sleepers that are due, and reports whether the clock is broken.
func (c *clock) ring() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Since(c.start)
	for len(c.sleepers) > 0 && c.sleepers[0].at <= now {
		c.wakeFirst()
	}
	if len(c.sleepers) > 0 {
		c.set()
	}
	return c.broken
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
	for len(c.sleepers) > 0 {
		c.wakeFirst()
	}
}

func (c *clock) wakeFirst() { heap.Pop(&c.sleepers).(*sleeper).wake <- struct{}{} }

// sleepers implements heap.Interface, with the earliest first.
type sleepers []*sleeper

func (h sleepers) Len() int           { return len(h) }
func (h sleepers) Less(i, j int) bool { return h[i].at < h[j].at }

func (h sleepers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *sleepers) Push(x any) {
	s := x.(*sleeper)
	s.index = len(*h)
	*h = append(*h, s)
}

func (h *sleepers) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	*h, s.index = (*h)[:last], -1
	return s
}
