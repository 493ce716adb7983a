package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// maintenanceTimeout bounds the calls whose time grows with the database.
const maintenanceTimeout = time.Hour

// RemoveAll deletes every key under the prefix, and no other. It works over quota.
func (s *Store) RemoveAll(ctx context.Context) error {
	return s.retry(ctx, func(ctx context.Context, c *conn) error {
		_, err := c.kv.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: s.key(""), RangeEnd: rangeEnd(s.options.Prefix)})
		return err
	})
}

// Compact drops the history of all of etcd before revision, or before now if
// that is 0, and returns the revision. The file keeps its size until Defragment.
func (s *Store) Compact(ctx context.Context, revision int64) (int64, error) {
	// The read also finds out, within the usual time, whether etcd can take a proposal.
	now, err := s.Revision(ctx)
	if err != nil {
		return 0, err
	}
	if revision == 0 {
		revision = now
	}
	err = s.attempt(ctx, s.pick(), maintenanceTimeout, func(ctx context.Context, c *conn) error {
		_, err := c.kv.Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true})
		return err
	})
	if err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return 0, err
	}
	return revision, nil
}

// Defragment rewrites each endpoint's file in turn, since a member serves
// nothing meanwhile. One that fails does not keep the rest from their turn.
func (s *Store) Defragment(ctx context.Context) error {
	var failures []error
	for _, e := range s.endpoints {
		err := s.attempt(ctx, e.first, maintenanceTimeout, func(ctx context.Context, c *conn) error {
			_, err := pb.NewMaintenanceClient(c).Defragment(ctx, &pb.DefragmentRequest{})
			return err
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("defragment %s: %w", e.name, err))
		}
	}
	return errors.Join(failures...)
}

// Disarm clears the NOSPACE alarms, and returns how many it cleared.
func (s *Store) Disarm(ctx context.Context) (int, error) {
	alarms, err := s.alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
	cleared := 0
	for _, a := range alarms {
		if a.Alarm != pb.AlarmType_NOSPACE {
			continue
		}
		if _, err := s.alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: a.MemberID, Alarm: a.Alarm}); err != nil {
			return cleared, err
		}
		cleared++
	}
	return cleared, err
}

func (s *Store) alarm(ctx context.Context, request *pb.AlarmRequest) (alarms []*pb.AlarmMember, err error) {
	err = s.retry(ctx, func(ctx context.Context, c *conn) error {
		reply, err := pb.NewMaintenanceClient(c).Alarm(ctx, request)
		alarms = reply.GetAlarms()
		return err
	})
	return alarms, err
}

// MemberStatus is what one endpoint says of itself. With Err, only Endpoint is set.
type MemberStatus struct {
	Endpoint, Version           string
	Leader                      bool
	Bytes, BytesInUse, Revision int64
	Alarms                      []string // of the whole cluster, such as NOSPACE: any one stops all writes
	Err                         error
}

// Status asks every endpoint once, and needs no quorum.
func (s *Store) Status(ctx context.Context) []MemberStatus {
	members := make([]MemberStatus, len(s.endpoints))
	var group sync.WaitGroup
	for i, e := range s.endpoints {
		group.Go(func() {
			reply, err := s.memberStatus(ctx, e.first)
			if err != nil {
				members[i] = MemberStatus{Endpoint: e.name, Err: err}
				return
			}
			members[i] = MemberStatus{
				Endpoint: e.name, Version: reply.Version, Leader: reply.Leader == reply.GetHeader().GetMemberId(),
				Bytes: reply.DbSize, BytesInUse: reply.DbSizeInUse, Revision: reply.GetHeader().GetRevision(),
				Alarms: alarmsIn(reply.Errors),
			}
		})
	}
	group.Wait()
	return members
}

// alarmsIn picks the alarms out of a status, which gives them as text such as "memberID:1 alarm:NOSPACE".
func alarmsIn(problems []string) (alarms []string) {
	text := strings.Join(problems, " ")
	for _, alarm := range []pb.AlarmType{pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT} {
		if strings.Contains(text, alarm.String()) {
			alarms = append(alarms, alarm.String())
		}
	}
	return alarms
}

func (s *Store) memberStatus(ctx context.Context, c *conn) (reply *pb.StatusResponse, err error) {
	err = s.attempt(ctx, c, s.options.Timeout, func(ctx context.Context, c *conn) (err error) {
		reply, err = pb.NewMaintenanceClient(c).Status(ctx, &pb.StatusRequest{})
		return err
	})
	return reply, err
}
