package etcd

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// A stored value starts with stampMagic and random bytes, by which a writer
// whose reply was lost tells its own write from another's of the same value.
// Data folders hold this format, so every later release must read it.
const (
	stampMagic = "cpl\x01"
	stampSize  = 16
)

func stamp(value []byte) []byte {
	stamped := make([]byte, stampSize, stampSize+len(value))
	_, _ = rand.Read(stamped[copy(stamped, stampMagic):]) // never fails
	return append(stamped, value...)
}

func unstamp(stored []byte) []byte {
	if len(stored) < stampSize || !bytes.HasPrefix(stored, []byte(stampMagic)) {
		return stored
	}
	return stored[stampSize:]
}

// write is one compare-and-swap.
type write struct {
	key    []byte
	value  []byte // stamped; nil to delete
	expect int64
	floor  int64 // it can only land above this revision
}

func (w write) made(kv *mvccpb.KeyValue) bool {
	return w.value != nil && bytes.HasPrefix(kv.GetValue(), w.value[:stampSize])
}

func (w write) txn() *pb.TxnRequest {
	op := &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: w.key, Value: w.value}}}
	if w.value == nil {
		op.Request = &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: w.key}}
	}
	return &pb.TxnRequest{
		Compare: []*pb.Compare{{
			Key: w.key, Target: pb.Compare_MOD, Result: pb.Compare_EQUAL, TargetUnion: &pb.Compare_ModRevision{ModRevision: w.expect},
		}},
		Success: []*pb.RequestOp{op},
	}
}

// Put implements store.Store. After any error but ErrConflict, the write may have landed, once.
func (s *Store) Put(ctx context.Context, key string, value []byte, expect int64) (int64, error) {
	return s.swap(ctx, write{key: s.key(key), value: stamp(value), expect: expect})
}

// Delete implements store.Store. After any error but ErrConflict, the key may be gone.
func (s *Store) Delete(ctx context.Context, key string, expect int64) (int64, error) {
	if expect == 0 {
		return 0, store.ErrConflict
	}
	return s.swap(ctx, write{key: s.key(key), expect: expect})
}

// swap sends an update or a deletion again freely: a key never returns to a
// revision, so at most one copy can land. A key does return to being absent,
// so a creation that may have landed is never sent again, only looked for.
func (s *Store) swap(ctx context.Context, w write) (int64, error) {
	w.floor = max(s.seen.Load(), w.expect)
	var (
		reply  *pb.TxnResponse
		unsure bool  // the latest attempt may have landed, or may yet
		doubt  error // what ended the last attempt of that kind
	)
	again := func(err error) bool {
		if unsure && transient(err) {
			doubt = err
		}
		return transient(err) && (doubt == nil || w.expect != 0)
	}
	err := s.retryWhile(ctx, again, func(ctx context.Context, c *conn) (err error) {
		var reached peer.Peer // stays empty if the call never left
		reply, err = c.kv.Txn(ctx, w.txn(), grpc.Peer(&reached))
		unsure = err != nil && reached.Addr != nil && !turnedAway(err)
		return err
	})
	revision := reply.GetHeader().GetRevision()
	s.seen.raise(revision)
	switch {
	case err == nil && reply.Succeeded:
		return revision, nil
	case err == nil && doubt == nil:
		return 0, store.ErrConflict
	case err == nil:
		revision, err = s.findSuccessor(ctx, w, revision)
	case doubt != nil && w.expect == 0:
		revision, err = s.findCreation(ctx, w)
	default:
		return 0, err
	}
	if err == nil || errors.Is(err, store.ErrConflict) {
		return revision, err
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	return 0, doubt
}

var errUnknowable = errors.New("a deletion does not say who made it")

// findSuccessor finds the write that took the key from w.expect, at or before
// revision high, and returns its revision if that write was w.
func (s *Store) findSuccessor(ctx context.Context, w write, high int64) (int64, error) {
	after, err := s.version(ctx, w.key, high)
	if err != nil || w.made(after) {
		return after.GetModRevision(), err
	}
	low := w.floor
	before, err := s.version(ctx, w.key, min(low, high))
	if err != nil {
		return 0, err
	}
	if before.GetModRevision() != w.expect {
		return 0, store.ErrConflict
	}
	for high-low > 1 {
		middle := low + (high-low)/2
		kv, err := s.version(ctx, w.key, middle)
		if err != nil {
			return 0, err
		}
		if kv.GetModRevision() == w.expect {
			low = middle
		} else {
			high, after = middle, kv
		}
	}
	switch {
	case w.made(after):
		return high, nil
	case w.value == nil && after == nil:
		return 0, errUnknowable
	}
	return 0, store.ErrConflict
}

// findCreation watches the key's history for w, for as long as one attempt may take.
// Not finding it proves nothing, since it may still be on its way.
func (s *Store) findCreation(ctx context.Context, w write) (revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	err = s.retry(ctx, func(ctx context.Context, c *conn) error {
		stream, err := openWatch(ctx, c, &pb.WatchCreateRequest{Key: w.key, StartRevision: w.floor + 1})
		for err == nil {
			var reply *pb.WatchResponse
			reply, err = receive(stream)
			for _, event := range reply.GetEvents() {
				if w.made(event.Kv) {
					revision = event.Kv.ModRevision
					return nil
				}
			}
		}
		return fmt.Errorf("look for a creation: %w", err)
	})
	return revision, err
}
