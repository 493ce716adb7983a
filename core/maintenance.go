package core

import (
	"context"
	"errors"
	"slices"

	"github.com/cpload/kubectl-cpload/core/internal/etcd"
)

// Etcd is a connection for maintenance. What it does affects all of etcd, not only the core's keys.
type Etcd struct {
	client    *etcd.Store
	endpoints []string
}

// EtcdMember is the state of one endpoint. With Err, only Endpoint is known.
type EtcdMember struct {
	Endpoint, Version string
	Leader            bool
	// Bytes is the size of the file, which counts against the quota. Compaction lowers only BytesInUse.
	Bytes, BytesInUse int64
	Revision          int64
	Alarms            []string
	Err               error
}

// OpenEtcd connects to storage's Endpoints, or to the members of the core that is
// running on its DataDir. It changes nothing, and refuses the etcd of a real cluster.
func OpenEtcd(ctx context.Context, storage Storage) (*Etcd, error) {
	var p problems
	if storage.validate(&p); len(p) > 0 {
		return nil, p.err()
	}
	e := &Etcd{endpoints: storage.urls()}
	var err error
	switch {
	case storage.DataDir != "":
		e.endpoints, err = etcd.EndpointsIn(storage.DataDir)
	case !storage.External():
		err = errors.New("the settings name neither etcd's endpoints nor a data folder")
	}
	if err != nil {
		return nil, err
	}
	storage.Connections = len(e.endpoints)
	if e.client, err = storage.dial(ctx, e.endpoints, nil); err != nil {
		return nil, err
	}
	return e, nil
}

// Endpoints returns the URLs that e is connected to.
func (e *Etcd) Endpoints() []string { return slices.Clone(e.endpoints) }

// Members asks each endpoint for its state.
func (e *Etcd) Members(ctx context.Context) []EtcdMember {
	var members []EtcdMember
	for _, m := range e.client.Status(ctx) {
		members = append(members, EtcdMember{m.Endpoint, m.Version, m.Leader, m.Bytes, m.BytesInUse, m.Revision, m.Alarms, m.Err})
	}
	return members
}

// Compact drops all history before the current revision, which it returns.
func (e *Etcd) Compact(ctx context.Context) (int64, error) { return e.client.Compact(ctx, 0) }

// Defragment shrinks each member's file to the bytes in use. A member serves nothing meanwhile.
func (e *Etcd) Defragment(ctx context.Context) error { return e.client.Defragment(ctx) }

// Disarm clears the NOSPACE alarms, and returns how many there were.
func (e *Etcd) Disarm(ctx context.Context) (int, error) { return e.client.Disarm(ctx) }

// Close ends the connection.
func (e *Etcd) Close() error { return e.client.Close() }
