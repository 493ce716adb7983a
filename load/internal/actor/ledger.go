package actor

import (
	"cmp"
	"math/big"
	"slices"
	"sync"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

// maxOwed bounds the changes that a Ledger holds. Past it, each new one ends the wait for its object's oldest.
const maxOwed = 200_000

// Ledger times each measured create or change of a set until each of a behaviour's followers has got it, by its own
// event or folded into a later version. What the server acknowledged and a follower never got is unfinished.
// It holds only the changes that are under way, with a bit for each follower, so a follower costs it no memory.
type Ledger struct {
	// Objects is the set's name.
	Objects string
	env     *Env
	set     *objects.Set
	timing  string
	// samples is how many each follower counts for.
	samples int64
	covers  func(objects.Object) bool
	// doubt, if not empty, is why the followers may have no claim to a change that they did not get.
	doubt string

	mu      sync.Mutex
	objects map[objects.Object]*history
	owed    int
	// followers counts them by their namespace; "" is for those of all.
	followers map[string]int
	// sent numbers the changes, and life the times that the followers were dismissed.
	sent, life int
	sealed     bool
}

// history is one object's changes that someone waits for.
type history struct {
	inFlight []*change
	// stored is in the order of versions. A follower that has got one has got all before it.
	stored []*change
}

type change struct {
	objects.Stamp
	number    int
	namespace string
	// version is 0 until the answer. Meanwhile, passed holds the newest version that each follower got in its place.
	version uint64
	passed  map[*follower]uint64
	got     big.Int
	waiting int
}

// follower is one cache. Its fields are guarded by the ledger's lock.
type follower struct {
	*Ledger
	bit       int
	namespace string
	// It is owed the changes after number since, and none that is in its first load, whose version is initial.
	since, ofLife int
	initial       uint64
}

func newLedger(env *Env, set, timing string, samples int, covers func(objects.Object) bool) *Ledger {
	return &Ledger{
		Objects: set, env: env, set: env.Sets[set].Source, timing: timing, samples: int64(samples), covers: covers,
		objects: map[objects.Object]*history{}, followers: map[string]int{},
	}
}

// follow adds a follower of one namespace, or of all. No two have the same bit.
func (l *Ledger) follow(bit int, namespace string) *follower {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followers[namespace]++
	return &follower{Ledger: l, bit: bit, namespace: namespace, since: l.sent, ofLife: l.life}
}

// Sending must be called before a write leaves, and be followed by Answered.
func (l *Ledger) Sending(w objects.Write) {
	if !w.Stamp.Measured || w.Deletes() || !l.covers(w.Object) {
		return
	}
	c := &change{Stamp: w.Stamp, namespace: l.set.NamespaceOf(w.Object)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.waiting = l.followers[""]; c.namespace != "" {
		c.waiting += l.followers[c.namespace]
	}
	if l.sealed || c.waiting == 0 {
		return
	}
	l.sent++
	l.owed++
	c.number = l.sent
	h := l.objects[w.Object]
	if h == nil {
		h = new(history)
		l.objects[w.Object] = h
	}
	h.inFlight = append(h.inFlight, c)
}

// Answered takes how a write went. Nobody is owed one that failed.
func (l *Ledger) Answered(w objects.Write, answer *client.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.objects[w.Object]
	if h == nil {
		return
	}
	i := slices.IndexFunc(h.inFlight, func(c *change) bool { return c.ID == w.Stamp.ID })
	if i < 0 {
		return
	}
	c := h.inFlight[i]
	h.inFlight = slices.Delete(h.inFlight, i, i+1)
	if c.version = wire.Revision(answer.Version); answer.Failure == nil {
		for f, version := range c.passed {
			if c.version <= version {
				f.settle(c, false)
			}
		}
		c.passed = nil
	}
	if answer.Failure != nil || c.waiting == 0 {
		l.owed--
	} else {
		h.stored = slices.Insert(h.stored, h.upTo(c.version), c)
	}
	if l.owed > maxOwed && len(h.stored) > 0 {
		l.giveUp(h.stored[0])
	}
	l.tidy(w.Object, h)
}

// upTo counts the stored changes that a version includes.
func (h *history) upTo(version uint64) int {
	n, _ := slices.BinarySearchFunc(h.stored, version+1, func(c *change, after uint64) int { return cmp.Compare(c.version, after) })
	return n
}

func (l *Ledger) tidy(o objects.Object, h *history) {
	for len(h.stored) > 0 && h.stored[0].waiting == 0 {
		h.stored[0], h.stored = nil, h.stored[1:]
		l.owed--
	}
	if len(h.stored)+len(h.inFlight) == 0 {
		delete(l.objects, o)
	}
}

// saw takes a version of an object, and the ID of the stamp in it.
func (f *follower) saw(o objects.Object, stamp, version uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if h := f.objects[o]; h != nil && f.ofLife == f.life {
		f.advance(o, h, stamp, version)
	}
}

// loaded takes the version of a whole collection.
func (f *follower) loaded(version uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ofLife != f.life {
		return
	}
	f.initial = cmp.Or(f.initial, version)
	for o, h := range f.objects {
		f.advance(o, h, 0, version)
	}
}

func (f *follower) advance(o objects.Object, h *history, stamp, version uint64) {
	for _, c := range h.inFlight {
		if c.ID == stamp {
			f.settle(c, true)
		} else if f.awaits(c) {
			if c.passed == nil {
				c.passed = map[*follower]uint64{}
			}
			c.passed[f] = max(c.passed[f], version)
		}
	}
	for _, c := range slices.Backward(h.stored[:h.upTo(version)]) {
		if c.got.Bit(f.bit) == 1 {
			break
		}
		f.settle(c, c.ID == stamp)
	}
	f.tidy(o, h)
}

func (f *follower) awaits(c *change) bool {
	return c.waiting > 0 && c.number > f.since && (f.namespace == "" || f.namespace == c.namespace) && c.got.Bit(f.bit) == 0
}

// settle ends a follower's wait. itself says that it got the very change, and not only a later version.
func (f *follower) settle(c *change, itself bool) {
	if !f.awaits(c) {
		return
	}
	c.got.SetBit(&c.got, f.bit, 1)
	c.waiting--
	switch {
	case !itself && c.version <= f.initial:
	case !itself && f.doubt != "":
		f.env.Uncounted(f.timing, f.samples, f.doubt)
	default:
		f.time(c, 1)
	}
}

func (l *Ledger) time(c *change, followers int) {
	waited := l.env.Clock.Now() - c.Sent
	for range int64(followers) * l.samples {
		l.env.Time(l.timing, waited)
	}
}

func (l *Ledger) giveUp(c *change) {
	if n := int64(c.waiting) * l.samples; l.doubt != "" {
		l.env.Uncounted(l.timing, n, l.doubt)
	} else {
		l.env.Unfinished(l.timing, n)
	}
	c.waiting = 0
}

// seal takes no more changes, so that a drain can see the last ones in.
func (l *Ledger) seal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sealed = true
}

// owes reports whether anyone waits for a change.
func (l *Ledger) owes() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owed > 0
}

// restart dismisses the followers, whose caches were stale for as long as they had waited.
func (l *Ledger) restart() {
	l.dismiss(func(c *change) {
		if l.doubt != "" {
			l.giveUp(c)
		} else {
			l.time(c, c.waiting)
		}
	})
}

// close dismisses the followers, and counts what they never got.
func (l *Ledger) close() { l.dismiss(l.giveUp) }

func (l *Ledger) dismiss(end func(*change)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.objects {
		for _, c := range h.stored {
			end(c)
		}
	}
	clear(l.objects)
	clear(l.followers)
	l.owed = 0
	l.life++
}
