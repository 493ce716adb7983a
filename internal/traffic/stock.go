package traffic

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Stock is what a cluster holds of one resource, and how its clients read it.
type Stock struct {
	Objects int
	// Size is an object's mean, as JSON, or 0 if it is not known.
	Size float64
	// Protobuf and Uncompressed say what its readers ask for.
	Protobuf, Uncompressed bool
}

const (
	// maxStock is a little under what a profile may hold.
	maxStock = 900_000
	// A resource that no request names gets a set of its own only with this many objects.
	leastOwnSet = 100
	// What a generated object weighs as JSON before it is padded: most kinds, a pod, and a realistic pod.
	bareSize, barePodSize, realisticPodSize = 640, 2500, 14000
	// Padding goes in the data of a ConfigMap or a Secret, and in an annotation of anything else.
	mostData, mostAnnotation = 900 << 10, 200 << 10
)

// addStock appends the kinds that are stored but that no request or watch names. The small ones join those that are only watched.
func (w *writer) addStock(kinds []*kind) []*kind {
	var rest Stock
	for _, name := range slices.Sorted(maps.Keys(w.options.Stock)) {
		k, s := cmp.Or(w.kinds[name], newKind(schema.ParseGroupResource(name))), w.options.Stock[name]
		switch {
		case s.Objects == 0 || slices.Contains(kinds, k):
		case s.Objects >= leastOwnSet && !k.standIn:
			kinds = append(kinds, k)
		default:
			rest.Objects, rest.Size = rest.Objects+s.Objects, rest.Size+s.Size*float64(s.Objects)
		}
	}
	if rest.Objects > 0 {
		rest.Size /= float64(rest.Objects)
		w.options.Stock[w.watchedOnly.String()] = rest
		if !slices.Contains(kinds, w.watchedOnly) {
			kinds = append(kinds, w.watchedOnly)
		}
	}
	return kinds
}

// stockShare is the part of the stock that fits in one profile.
func (w *writer) stockShare(kinds []*kind) float64 {
	all := 0
	for _, k := range kinds {
		all += w.options.Stock[k.String()].Objects
	}
	if all <= maxStock {
		return 1
	}
	share := maxStock / float64(all)
	w.notes = append(w.notes, fmt.Sprintf("The objects are cut to %g%%, to fit in one profile.", figure.Round(100*share, 3)))
	return share
}

// weigh gives a set the size that was measured, if one was.
func (s Stock) weigh(set *profiles.ObjectSet) {
	bare, most := float64(bareSize), float64(mostAnnotation)
	switch {
	case s.Size == 0:
		return
	case set.Resource == "configmaps" || set.Resource == "secrets":
		most = mostData
	case set.Resource == "pods" && s.Size >= 0.85*realisticPodSize:
		bare, set.Shape = realisticPodSize, profiles.Realistic
	case set.Resource == "pods":
		bare = barePodSize
	}
	set.Size = profiles.Bytes(min(max(s.Size-bare, 0), most))
}

// encode has a group read as do the readers of the resource of which it lists the most, or else of the one that it asks for most.
func (w *writer) encode(g *group, out *profiles.Group) {
	var chosen Stock
	most := -1.0
	for _, l := range g.requests {
		s, weight := w.options.Stock[l.Resource], 0.0
		if l.Verb == profiles.List {
			weight = float64(l.n) * float64(s.Objects) * s.Size
		}
		if weight > most {
			chosen, most = s, weight
		}
	}
	out.Gzip = !chosen.Uncompressed
	if chosen.Protobuf {
		out.ContentType = profiles.Protobuf
	}
}
