package actor

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

// candidate is one client of an election. As its elector's lock, it sees every
// read and write of the Lease. The lock beneath updates the object that it read, labels and all.
type candidate struct {
	resourcelock.Interface
	contest *contest
	client  Client
	die     context.CancelFunc

	// These belong to the elector's goroutine.
	won         bool
	reconnected time.Time

	// These are guarded by contest.mu.
	dead              bool
	acquired, renewed time.Time
}

// connect holds a request while the connection hangs, and then has it take a new one.
func (c *candidate) connect(ctx context.Context) error {
	if until := c.contest.hangsUntil(); until.After(c.reconnected) {
		if !pause.Until(ctx, until) {
			return ctx.Err()
		}
		c.client.Disconnect()
		c.reconnected = until
	}
	return nil
}

func (c *candidate) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	began := time.Now()
	if err := c.connect(ctx); err != nil {
		return nil, nil, err
	}
	record, raw, err := c.Interface.Get(ctx)
	if err == nil {
		c.contest.reached(began)
	}
	return record, raw, err
}

func (c *candidate) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := c.connect(ctx)
	if err == nil {
		err = c.Interface.Update(ctx, record)
	}
	if err == nil {
		c.contest.holds(c, record.RenewTime.Time)
		c.won = true
	}
	return err
}

// Create refuses, as the Lease would lack the labels by which clean-up finds it.
func (c *candidate) Create(context.Context, resourcelock.LeaderElectionRecord) error {
	const message = "something deleted the election's Lease, so nobody can lead"
	c.contest.env.Warn("lease-deleted", message)
	return errors.New(message)
}
