package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// listing is a way of listing a set that discovery does not speak of.
type listing struct {
	set           *objects.Spec
	fieldSelector string
	stream        bool
}

func (p *Plan) listingsOf(group profiles.Group) (all []listing) {
	for _, r := range group.Requests {
		if r.Verb == profiles.List && r.Expect == "" {
			all = append(all, listing{p.Set(r.Objects), r.FieldSelector, false}, listing{p.Set(r.Objects), "", r.Read == profiles.WatchList})
		}
	}
	for _, w := range group.Watches {
		all = append(all, listing{p.Set(w.Objects), w.FieldSelector, false})
	}
	return slices.DeleteFunc(all, func(l listing) bool { return l.fieldSelector == "" && !l.stream })
}

// checkListings refuses a watch-list or a field selector that the server does not have, on which every request would fail.
func (p *Plan) checkListings(ctx context.Context, _ *kube.Client) error {
	tried := map[listing]bool{}
	for _, group := range p.Profile.Spec.Clients {
		for _, l := range p.listingsOf(group) {
			if tried[l] || !p.onCluster() {
				continue
			}
			tried[l] = true
			c, err := p.Connect(p.ClientConfig(group, 0))
			if err != nil {
				return err
			}
			err = c.TryList(ctx, l.set.Type.In(cmp.Or(l.set.Namespace, metav1.NamespaceDefault)), l.fieldSelector, l.stream)
			c.Close()
			// A server whose etcd is too old for watch-lists says so in the stream.
			refused := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || kube.Says(err, "RequestWatchProgress")
			switch {
			case refused && l.stream:
				return unfitSet(l.set, fmt.Errorf("the server has no watch-list for %s (%w); remove read: watch-list, or turn on its WatchList feature gate", l.set.Type, err))
			case refused:
				return unfitSet(l.set, fmt.Errorf("the server refuses the fieldSelector %s: %w", l.fieldSelector, err))
			}
		}
	}
	return ctx.Err()
}
