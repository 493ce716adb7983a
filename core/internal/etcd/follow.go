package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/cpload/kubectl-cpload/core/internal/store"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

const (
	pageSize     = 1000
	resumeDelay  = 50 * time.Millisecond
	progressSoon = 5 * time.Millisecond   // etcd ignores a request while the watch is catching up
	progressWait = time.Second            // for the first report from an endpoint
	progressIdle = 500 * time.Millisecond // keeps a quiet feed ahead of compaction
)

// feed is one call of Follow.
type feed struct {
	*Store
	follower store.Follower
	at       atomic.Int64 // the follower has every change up to here
	failed   error        // the follower's own error
}

// Follow implements store.Store. It outlasts the loss of members and of the quorum.
func (s *Store) Follow(ctx context.Context, follower store.Follower) error {
	f := &feed{Store: s, follower: follower}
	for listed := false; ; {
		var err error
		if !listed {
			err = f.list(ctx)
			listed = err == nil
		}
		if listed {
			err = f.watch(ctx)
		}
		switch {
		case f.failed != nil:
			return f.failed
		case ctx.Err() != nil:
			return ctx.Err()
		case s.life.Err() != nil:
			return errClosed
		case errors.Is(err, rpctypes.ErrCompacted):
			listed = false
		case !transient(err):
			return fmt.Errorf("follow etcd: %w", err)
		}
		if !pause.For(ctx, resumeDelay) {
			return ctx.Err()
		}
	}
}

func (f *feed) list(ctx context.Context) error {
	var entries []store.Entry
	from, revision, limit := f.key(""), int64(0), int64(pageSize)
	for more := true; more; {
		page, err := f.read(ctx, &pb.RangeRequest{Key: from, RangeEnd: rangeEnd(f.options.Prefix), Revision: revision, Limit: limit})
		if errors.Is(err, rpctypes.ErrTimeout) && limit > 1 {
			limit /= 2 // the objects may be large
			continue
		}
		if err != nil {
			return err
		}
		if revision == 0 {
			revision = page.Header.Revision
		}
		for _, kv := range page.Kvs {
			entries = append(entries, f.entry(kv))
		}
		if more = page.More; more {
			from = f.key(entries[len(entries)-1].Key + "\x00")
		}
	}
	if at := f.at.Load(); revision < at {
		return fmt.Errorf("etcd went back from revision %d to %d, as after a restore; restart the core", at, revision)
	}
	f.failed = f.follower.Reset(entries, revision)
	f.at.Store(revision)
	return f.failed
}

// watch feeds the follower from one connection until that fails.
func (f *feed) watch(ctx context.Context) error {
	c := f.pick()
	member, err := f.memberStatus(ctx, c)
	if err != nil {
		return err
	}
	// It starts at a revision already seen: etcd reports no progress to a watch that
	// starts in the future, and some releases lose a deletion at the compacted revision.
	request := &pb.WatchCreateRequest{Key: f.key(""), RangeEnd: rangeEnd(f.options.Prefix), StartRevision: f.at.Load()}
	progress := reliableProgress(member.Version) && f.reportsProgress(ctx, c)
	if !progress {
		// Every revision changes some key, so a watch of all keys reaches each one.
		request.Key, request.RangeEnd = []byte{0}, []byte{0}
	}
	var asker sync.WaitGroup
	defer asker.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A member that is cut off must end the watch, not leave it silent.
	stream, err := openWatch(metadata.AppendToOutgoingContext(ctx, rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader), c, request)
	for err == nil {
		var reply *pb.WatchResponse
		if reply, err = receive(stream); err != nil {
			break
		}
		if !reply.Created {
			err = f.apply(reply, progress)
		} else if progress {
			asker.Go(func() { f.askProgress(ctx, stream) })
		}
	}
	if err = etcdError(err); transient(err) {
		c.suspect()
	}
	return err
}

func (f *feed) apply(reply *pb.WatchResponse, progress bool) error {
	at, prefix := f.at.Load(), f.key("")
	revision := at
	if len(reply.Events) == 0 && progress {
		revision = reply.GetHeader().GetRevision()
	}
	var changes []store.Change
	for _, event := range reply.Events {
		revision = event.Kv.ModRevision
		if revision > at && bytes.HasPrefix(event.Kv.Key, prefix) {
			changes = append(changes, store.Change{Entry: f.entry(event.Kv), Deleted: event.Type == mvccpb.DELETE})
		}
	}
	if revision > at {
		f.seen.raise(revision)
		f.at.Store(revision)
		f.failed = f.follower.Apply(changes, revision)
	}
	return f.failed
}

// want makes every follower reach revision, even if no key of theirs changed at it.
func (s *Store) want(revision int64) {
	s.wanted.raise(revision)
	for key := range s.nudges.Range {
		nudge, _ := key.(chan struct{})
		select {
		case nudge <- struct{}{}:
		default:
		}
	}
}

func (f *feed) askProgress(ctx context.Context, stream pb.Watch_WatchClient) {
	nudge := make(chan struct{}, 1)
	f.nudges.Store(nudge, nil)
	defer f.nudges.Delete(nudge)
	for idle := false; ; {
		wait, behind := progressIdle, f.at.Load() < f.wanted.Load()
		if behind {
			wait = progressSoon
		}
		if (behind || idle) && stream.Send(progressRequest()) != nil {
			return // the receiver learns why
		}
		select {
		case <-ctx.Done():
			return
		case <-nudge:
			idle = false
		case <-time.After(wait):
			idle = !behind
		}
	}
}

func progressRequest() *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}
}

// reportsProgress finds out whether an endpoint answers a request for progress. etcd's gRPC proxy
// gives the version of the members behind it, and drops such requests. A wrong "no" only costs traffic.
func (f *feed) reportsProgress(ctx context.Context, c *conn) bool {
	if c.endpoint.reportsProgress.Load() {
		return true
	}
	var asker sync.WaitGroup
	defer asker.Wait()
	ctx, cancel := context.WithTimeout(ctx, progressWait)
	defer cancel()
	// The prefix is not itself a key, so every reply but the first is a report.
	stream, err := openWatch(ctx, c, &pb.WatchCreateRequest{Key: f.key(""), StartRevision: f.at.Load()})
	if err == nil {
		_, err = receive(stream)
	}
	if err != nil {
		return false
	}
	asker.Go(func() {
		for sent := true; sent; {
			sent = stream.Send(progressRequest()) == nil && pause.For(ctx, progressSoon)
		}
	})
	reply, err := receive(stream)
	answered := err == nil && len(reply.Events) == 0
	c.endpoint.reportsProgress.Store(answered)
	return answered
}

// reliableProgress reports whether a release never lets a progress report overtake events.
func reliableProgress(release string) bool {
	v, err := version.ParseGeneric(release)
	if err != nil {
		return false
	}
	mended := version.MajorMinor(3, 5).WithPatch(13)
	if v.Minor() == 4 {
		mended = version.MajorMinor(3, 4).WithPatch(31)
	}
	return v.AtLeast(mended)
}

func openWatch(ctx context.Context, c *conn, request *pb.WatchCreateRequest) (pb.Watch_WatchClient, error) {
	stream, err := pb.NewWatchClient(c).Watch(ctx)
	if err != nil {
		return nil, err
	}
	err = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}})
	if errors.Is(err, io.EOF) {
		err = nil // receive gives the reason
	}
	return stream, err
}

// receive turns every way in which a watch can end into an error.
func receive(stream pb.Watch_WatchClient) (*pb.WatchResponse, error) {
	reply, err := stream.Recv()
	switch {
	case errors.Is(err, io.EOF):
		return nil, status.Error(codes.Unavailable, "etcd ended the watch")
	case err != nil:
		return nil, err
	case reply.CompactRevision != 0:
		return nil, rpctypes.ErrCompacted
	case reply.Canceled && reply.Created:
		return nil, fmt.Errorf("etcd refused the watch (through a gRPC proxy, or below 3.4.31 and 3.5.13, it must be allowed to read all keys): %s", reply.CancelReason)
	case reply.Canceled:
		return nil, status.Errorf(codes.Unavailable, "etcd cancelled the watch: %s", reply.CancelReason)
	}
	return reply, nil
}
