package audit

// Each is the size of one of two generations.
const (
	maxOpen  = 100_000
	maxEnded = 200_000
)

// recentSet is a set that forgets its older half when it is full.
type recentSet struct{ young, old map[uint64]struct{} }

func (r *recentSet) add(id uint64) {
	if r.young == nil || len(r.young) >= maxEnded {
		r.young, r.old = map[uint64]struct{}{}, r.young
	}
	r.young[id] = struct{}{}
}

func (r *recentSet) has(id uint64) bool {
	_, young := r.young[id]
	_, old := r.old[id]
	return young || old
}

// deduper passes each request on one time, as the latest of its stages has it: the first
// stage lacks the impersonated user, and only the last says when a watch ended.
type deduper struct {
	count func(request)
	// young and old hold the requests whose end has not been read.
	young, old map[uint64]request
	// A request whose end came first may have its start in a file that is read much later.
	// Such requests, and watches above all, are kept apart so that others do not push them out.
	paired, endFirst, watchEndFirst recentSet
}

func (d *deduper) counted(id uint64) bool {
	return d.paired.has(id) || d.endFirst.has(id) || d.watchEndFirst.has(id)
}

func (d *deduper) open(id uint64) (request, bool) {
	if r, ok := d.young[id]; ok {
		return r, true
	}
	r, ok := d.old[id]
	return r, ok
}

func (d *deduper) begin(id uint64, r request) {
	delete(d.young, id)
	delete(d.old, id)
	if d.young == nil || len(d.young) >= maxOpen {
		d.flush(d.old)
		d.young, d.old = map[uint64]request{}, d.young
	}
	d.young[id] = r
}

func (d *deduper) end(id uint64, r request, isWatch bool) {
	switch _, open := d.open(id); {
	case open:
		delete(d.young, id)
		delete(d.old, id)
		d.paired.add(id)
	case isWatch:
		d.watchEndFirst.add(id)
	default:
		d.endFirst.add(id)
	}
	d.count(r)
}

func (d *deduper) flush(open map[uint64]request) {
	for id, r := range open {
		d.endFirst.add(id)
		d.count(r)
	}
	clear(open)
}
