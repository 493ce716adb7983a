// Package etcd keeps the core's store in etcd, and runs etcd members in the process.
//
// It follows etcd's revision by asking for progress reports. etcd's gRPC proxy drops those, and below 3.4.31 and 3.5.13 they are
// unreliable, so there it watches every key instead. If etcd compacts away changes that it has not seen, it lists everything again.
//
// # Replicas
//
// Cores with the same name on one etcd are replicas, each with its own tokens. serve prints the URLs of its embedded etcd,
// which a second core can take as --etcd-servers. Two replicas may, rarely, give two Services the same address.
package etcd
