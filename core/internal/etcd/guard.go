package etcd

import (
	"bytes"
	"context"
	"path"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

const (
	// CorePrefix is where every core keeps its keys.
	CorePrefix = "/cpload/"
	// mostSamples bounds the values that the search for a cluster reads.
	mostSamples = 1000
)

// ClusterKey returns a key which shows that a Kubernetes cluster uses this etcd, whatever
// its --etcd-prefix, or "" if there is none. It writes nothing, and needs no quorum.
func (s *Store) ClusterKey(ctx context.Context) (string, error) { return s.clusterKey(ctx, 10_000) }

// clusterKey goes by the names of all keys, and by one value of each resource. The values
// give away an etcd that holds only some of a cluster's resources, such as its events.
func (s *Store) clusterKey(ctx context.Context, pageSize int64) (string, error) {
	sampled := map[string]bool{}
	for from, more := []byte{0}, true; more; {
		page, err := s.read(ctx, &pb.RangeRequest{Key: from, RangeEnd: []byte{0}, Limit: pageSize, KeysOnly: true, Serializable: true})
		if err != nil {
			return "", err
		}
		for _, kv := range page.Kvs {
			key := string(kv.Key)
			if namesCluster(key) {
				return key, nil
			}
			// Most keys of a cluster end in RESOURCE/NAMESPACE/NAME.
			resource := path.Dir(path.Dir(key))
			if from = append(kv.Key, 0); strings.HasPrefix(key, CorePrefix) || sampled[resource] || len(sampled) == mostSamples {
				continue
			}
			sampled[resource] = true
			sample, err := s.read(ctx, &pb.RangeRequest{Key: []byte(key), Serializable: true})
			if err != nil {
				return "", err
			}
			if len(sample.Kvs) > 0 && isClusterValue(sample.Kvs[0].Value) {
				return key, nil
			}
		}
		more = page.More
	}
	return "", nil
}

// namesCluster knows the default prefix, the key by which kube-apiservers take turns to compact,
// and the APIService of the core group, which every one of them stores as it starts.
func namesCluster(key string) bool {
	return strings.HasPrefix(key, clusterPrefix) || key == "compact_rev_key" || strings.HasSuffix(key, "/apiregistration.k8s.io/apiservices/v1.")
}

// isClusterValue knows how kube-apiserver begins a protobuf object, and an encrypted one.
func isClusterValue(value []byte) bool {
	return bytes.HasPrefix(value, []byte("k8s\x00")) || bytes.HasPrefix(value, []byte("k8s:enc:"))
}
