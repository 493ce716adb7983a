package flow

import (
	"cmp"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	flowrequest "k8s.io/apiserver/pkg/util/flowcontrol/request"
)

// kube-apiserver 1.34 charges a list for the memory that it takes at once.
const (
	bytesPerSeat = 100_000
	// streamedBytes is the most that a list from the watch cache counts for, as it is streamed.
	streamedBytes = 1_000_000
	mostListSeats = 100
)

// workEstimator charges what kube-apiserver 1.34 would. Upstream's estimator serves only for writes: for
// reads it asks process-wide state whether etcd is recent, and later releases charge for more kinds of watch.
func workEstimator(controller flowcontrol.Interface, stored func(schema.GroupResource) (count, bytes int64)) flowrequest.WorkEstimatorFunc {
	others := flowrequest.NewWorkEstimator(nil, controller.GetInterestedWatchCount, flowrequest.DefaultWorkEstimatorConfig(), controller.GetMaxSeats)
	return func(req *http.Request, flowSchema, level string) flowrequest.WorkEstimate {
		info, _ := request.RequestInfoFrom(req.Context())
		if info.Verb != "list" && info.Verb != "watch" {
			return others(req, flowSchema, level)
		}
		most := min(cmp.Or(controller.GetMaxSeats(level), mostListSeats), mostListSeats)
		var options metav1.ListOptions
		if query := req.URL.Query(); metav1.Convert_url_Values_To_v1_ListOptions(&query, &options, nil) != nil {
			return flowrequest.WorkEstimate{InitialSeats: most}
		}
		count, bytes := stored(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource})
		seats := (bytesAtOnce(info, options, count, bytes) + bytesPerSeat - 1) / bytesPerSeat
		return flowrequest.WorkEstimate{InitialSeats: min(max(uint64(seats), 1), most)}
	}
}

// bytesAtOnce goes by the whole resource, whichever namespace is read, and by the mean size of its objects.
func bytesAtOnce(info *request.RequestInfo, options metav1.ListOptions, count, bytes int64) int64 {
	watch := info.Verb == "watch"
	if count == 0 || watch && (options.SendInitialEvents == nil || !*options.SendInitialEvents) {
		return 0
	}
	objects, cached := count, watch || !readsEtcd(options)
	if options.Limit > 0 {
		objects = min(count, options.Limit)
	}
	switch {
	case info.Name != "":
		objects = 1
	case !cached && (options.LabelSelector != "" || options.FieldSelector != ""):
		objects = max(objects, count/2) // etcd is read in growing pages until enough objects match
	}
	if cached {
		return min(objects*(bytes/count), streamedBytes)
	}
	return objects * (bytes / count)
}

// readsEtcd reports whether a list is charged as one of a past revision: a continued page, or an exact version.
func readsEtcd(options metav1.ListOptions) bool {
	if options.ResourceVersionMatch != "" {
		return options.ResourceVersionMatch != metav1.ResourceVersionMatchNotOlderThan
	}
	return options.Continue != "" || options.Limit > 0 && options.ResourceVersion != "" && options.ResourceVersion != "0"
}
