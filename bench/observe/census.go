package observe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

// censusGap keeps a census to about 50 requests a second.
const censusGap = 20 * time.Millisecond

// count is what one short list says of a resource. Nothing of the objects is kept.
type count struct {
	objects int64
	// jsonSize is the mean of the objects that came.
	jsonSize float64
}

// listable finds a resource that a census may list. A Secret's metadata can repeat its data, so not even that is asked for.
func (o *Observer) listable(name string) (kube.Resource, bool) {
	return o.catalog.Find(func(r kube.Resource) bool {
		return name != "secrets" && name != "componentstatuses" && r.String() == name && r.Supports("list", "watch")
	})
}

// census sends one list for each resource, of at most limit objects. It gives up once the server fails to answer one.
func (o *Observer) census(ctx context.Context, w *window, resources []string, limit int) map[string]count {
	counts := map[string]count{}
	var forbidden []string
	for _, name := range resources {
		r, ok := o.listable(name)
		if !ok || !pause.For(ctx, censusGap) {
			continue
		}
		c, err := o.countOne(ctx, r, limit)
		if apierrors.IsTooManyRequests(err) || errors.Is(err, context.DeadlineExceeded) {
			w.warn(warnBackedOff, "the server was too busy to count %s, so no more were counted; its own counts can be two minutes old", name)
			break
		}
		switch {
		case apierrors.IsForbidden(err):
			forbidden = append(forbidden, name)
		case err == nil: // one resource can fail alone, as when its conversion webhook is down
			counts[name] = c
		}
	}
	switch {
	case len(forbidden) == 0:
	case w.metrics == nil:
		w.warn(warnNoCounts, "counting %s takes the right to list them in all namespaces", figure.Some(forbidden, 3))
	default:
		w.warn(warnNoCounts, "the counts of %s are the server's own, which can be two minutes old; fresh ones take the right to list them in all namespaces",
			figure.Some(forbidden, 3))
	}
	return counts
}

func (o *Observer) countOne(ctx context.Context, r kube.Resource, limit int) (count, error) {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var body []byte
	err := kube.RetryWhile(ctx, apierrors.IsTooManyRequests, func(ctx context.Context) error {
		answer := o.client.Request(http.MethodGet, r.In("").Path()).Param("limit", strconv.Itoa(limit)).Do(ctx)
		body, _ = answer.Raw() // Error has more of the server's own words
		return answer.Error()
	})
	if err != nil {
		return count{}, err
	}
	items, left := gjson.GetBytes(body, "items"), gjson.GetBytes(body, "metadata.remainingItemCount")
	if !items.Exists() || !left.Exists() && gjson.GetBytes(body, "metadata.continue").Str != "" {
		return count{}, errors.New("the list does not say how long it is")
	}
	n := items.Get("#").Int()
	return count{objects: n + max(left.Int(), 0), jsonSize: float64(len(items.Raw)) / float64(max(n, 1))}, nil
}

// stock is what is known of the objects of each resource. A resource that a map lacks is not known.
type stock struct {
	objects map[string]float64
	// sizes are means, in whichever encoding the server last met them.
	sizes map[string]float64
	// estimated marks the sizes that are the server's own estimate of what it stores.
	estimated map[string]bool
}

// stockOf takes the server's own figures. The size is its estimate from 1.34, and before that one of what it sent or was sent.
func stockOf(r *reading, resource func(labels) string) stock {
	if r == nil {
		return stock{objects: map[string]float64{}, sizes: map[string]float64{}}
	}
	s := stock{objects: r.sumBy(metricOldObjects, resource), estimated: map[string]bool{}}
	maps.Copy(s.objects, r.sumBy(metricObjects, resource))
	s.sizes = r.meanBy(metricBodySizes, func(l labels) string {
		if l["verb"] != "create" && l["verb"] != "update" {
			return ""
		}
		return resource(l)
	})
	// An event may be a bookmark, which is tiny, so their mean is the last resort.
	for name, size := range r.meanBy(metricEventSizes, resource) {
		s.sizes[name] = cmp.Or(s.sizes[name], size)
	}
	for name, all := range r.sumBy(metricSize, resource) {
		if all > 0 && s.objects[name] > 0 {
			s.sizes[name], s.estimated[name] = all/s.objects[name], true
		}
	}
	delete(s.objects, "")
	return s
}

// correct puts a census in the place of the server's figures, which lag. Its estimate of a size stands unless its count was far off.
func (s stock) correct(counts map[string]count) {
	for name, c := range counts {
		n := float64(c.objects)
		if n > 0 && (!s.estimated[name] || math.Abs(n-s.objects[name]) > n/5) {
			s.sizes[name] = c.jsonSize
		}
		s.objects[name] = n
	}
}
