package plan

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/profiles"
)

// This file works out how many objects a list or a watch covers, and what they weigh.

const (
	// sampleSize is how many existing objects are read to weigh them all.
	sampleSize = 100
	// lookTime is how long existing objects are watched to learn how often they change.
	lookTime = time.Second
	// emptyList is the bytes of a list without items.
	emptyList = 80
)

// view is a selection of a set, in one encoding.
type view struct {
	set *objects.Spec
	profiles.Selection
	protobuf bool
}

// extent is what a view covers, on average.
type extent struct {
	// objects is how many it has when the load starts, and each the bytes of one.
	objects, each float64
	// share is its part of the whole set.
	share float64
	// unsure says that the real figures may be far from these, since a selector could not be judged or the server did not say.
	unsure bool
}

func (e extent) bytes() float64 { return emptyList + e.objects*e.each }

// scales remembers what it has weighed, since each weighing of existing objects is load too.
type scales struct {
	*Plan
	client  *kube.Client
	extents map[view]extent
	stored  map[*objects.Spec][]byte
}

func (s *scales) weigh(ctx context.Context, v view) extent {
	if _, known := s.extents[v]; known {
		return s.extents[v]
	}
	if v.set.Existing {
		s.extents[v] = s.weighExisting(ctx, v)
	} else {
		s.extents[v] = s.weighGenerated(ctx, v)
	}
	return s.extents[v]
}

func (s *scales) weighGenerated(ctx context.Context, v view) extent {
	trial := objects.NewSet(v.set, kube.NewRunID(), []string{metav1.NamespaceDefault}, shard.Whole)
	if s.stored[v.set] == nil {
		admitted := s.admitted[v.set]
		if admitted == nil && !s.onCluster() { // where set-up was not tried
			admitted, _ = s.client.Try(ctx, trial.PlaceOf(objects.Object{}), trial.Manifest(objects.Object{}, objects.Stamp{}))
		}
		s.stored[v.set] = v.set.AsStored(admitted, s.requestsTo(v.set))
	}
	e := extent{share: 1, each: float64(v.set.EncodedSize(s.stored[v.set], v.protobuf, v.MetadataOnly))}
	covers, err := trial.Covers(v.Selection)
	if e.unsure = err != nil || v.set.VaryingKey(v.Selection) != ""; !e.unsure {
		tried, covered := min(max(v.set.Count, objects.MinPool), 1000), 0
		for n := range tried {
			if covers(objects.Object{N: n}) {
				covered++
			}
		}
		e.share = float64(covered) / float64(tried)
	}
	if v.Scope == profiles.NamespaceScope {
		e.share /= float64(v.set.Spread)
	}
	e.objects = e.share * float64(v.set.Count+v.set.PoolSeed())
	return e
}

func (s *scales) weighExisting(ctx context.Context, v view) extent {
	at, e := v.set.Type.In(v.set.Namespace), extent{share: 1}
	options := metav1.ListOptions{LabelSelector: v.LabelSelector, FieldSelector: v.FieldSelector, Limit: sampleSize}
	page, err := s.client.Sample(ctx, at, options, client.Accept(v.protobuf, v.MetadataOnly, true))
	items, malformed := wire.CountItems(page)
	meta, _ := wire.ReadListMeta(bytes.NewReader(page)) // CountItems has judged it
	if e.unsure = err != nil || malformed != nil; e.unsure || items == 0 {
		return e
	}
	e.objects, e.each = float64(items), float64(max(len(page)-emptyList, 0))/float64(items)
	if meta.Continue != "" { // a server counts the rest only without a selector
		all, err := s.client.Count(ctx, at)
		e.objects, e.unsure = float64(max(all, items)), err != nil || all <= items || v.LabelSelector+v.FieldSelector != ""
	}
	if v.Scope == profiles.NamespaceScope && v.set.Type.Namespaced && v.set.Namespace == "" {
		e.share = 1 / s.namespacesOf(ctx, v.set)
		e.objects *= e.share
	}
	return e
}

// namespacesOf estimates how many an existing set's objects are in, from a first page of them.
func (s *scales) namespacesOf(ctx context.Context, set *objects.Spec) float64 {
	page, err := s.client.ListPage(ctx, set.Type.In(""), metav1.ListOptions{Limit: int64(min(max(set.Count, 1), 1000))})
	seen := map[string]bool{}
	for _, item := range page.Items {
		seen[item.Namespace] = true
	}
	if err != nil || len(seen) <= 1 {
		return 1
	}
	return math.Round(float64(len(seen)) * (1 + float64(*cmp.Or(page.RemainingItemCount, new(int64(0))))/float64(len(page.Items))))
}
