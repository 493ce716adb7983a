package audit

// Each is the size of one of two generations.
const (
	maxOpen  = 100_000
	maxEnded = 200_000
)

// recent is a set that forgets its older half when it is full.
type recent struct{ young, old map[uint64]struct{} }

func (r *recent) add(id uint64) {
	if r.young == nil || len(r.young) >= maxEnded {
		r.young, r.old = map[uint64]struct{}{}, r.young
	}
	r.young[id] = struct{}{}
}

func (r *recent) has(id uint64) bool {
	_, young := r.young[id]
	_, old := r.old[id]
	return young || old
}

// once passes each request on one time, as the latest of its stages has it: the first
// stage lacks the impersonated user, and only the last says when a watch ended.
type once struct {
	count func(request)
	// young and old hold the requests whose end has not been read.
	young, old map[uint64]request
	// A request whose end came first may have its start in a file that is read much later.
	// Such requests, and watches above all, are kept apart so that others do not push them out.
	paired, endFirst, watchEndFirst recent
}

func (o *once) counted(id uint64) bool {
	return o.paired.has(id) || o.endFirst.has(id) || o.watchEndFirst.has(id)
}

func (o *once) open(id uint64) bool {
	_, young := o.young[id]
	_, old := o.old[id]
	return young || old
}

func (o *once) begin(id uint64, r request) {
	delete(o.young, id)
	delete(o.old, id)
	if o.young == nil || len(o.young) >= maxOpen {
		o.flush(o.old)
		o.young, o.old = map[uint64]request{}, o.young
	}
	o.young[id] = r
}

func (o *once) end(id uint64, r request, isWatch bool) {
	switch {
	case o.open(id):
		delete(o.young, id)
		delete(o.old, id)
		o.paired.add(id)
	case isWatch:
		o.watchEndFirst.add(id)
	default:
		o.endFirst.add(id)
	}
	o.count(r)
}

func (o *once) flush(open map[uint64]request) {
	for id, r := range open {
		o.endFirst.add(id)
		o.count(r)
	}
	clear(open)
}
