package actor

import (
	"slices"
	"sync"
	"time"
)

// podLags times each status patch of a group's node agents until their watch shows it, or a later state of its pod.
type podLags struct {
	env *Env

	mu sync.Mutex
	// unseen holds each pod's, by its number, in order: an agent sends one at a time.
	unseen map[int][]beat
}

// beat is one status patch. One that is not timed still ends the wait of those before it.
type beat struct {
	sent  time.Duration
	timed bool
}

// sending returns the time to put in the patch.
func (p *podLags) sending(pod int, measured bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	sent := time.Since(p.env.Start)
	p.unseen[pod] = append(p.unseen[pod], beat{sent, measured})
	return sent
}

func (p *podLags) find(pod int, sent time.Duration) int {
	return slices.IndexFunc(p.unseen[pod], func(b beat) bool { return b.sent == sent })
}

// failed expects nothing of a patch, though it may have landed.
func (p *podLags) failed(pod int, sent time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := p.find(pod, sent); i >= 0 {
		p.unseen[pod][i].timed = false
	}
}

func (p *podLags) saw(pod int, sent time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end(pod, p.find(pod, sent)+1)
}

func (p *podLags) sawDeleted(pod int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end(pod, len(p.unseen[pod]))
}

// end times a pod's first n.
func (p *podLags) end(pod, n int) {
	for _, b := range p.unseen[pod][:n] {
		if b.timed {
			p.env.Time("podLag", time.Since(p.env.Start)-b.sent)
		}
	}
	if p.unseen[pod] = p.unseen[pod][n:]; len(p.unseen[pod]) == 0 {
		delete(p.unseen, pod)
	}
}

func (p *podLags) waiting() (n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, beats := range p.unseen {
		for _, b := range beats {
			if b.timed {
				n++
			}
		}
	}
	return n
}

func (p *podLags) owes() bool { return p.waiting() > 0 }

// close is called once the watches have stopped.
func (p *podLags) close() { p.env.Unfinished("podLag", p.waiting()) }
