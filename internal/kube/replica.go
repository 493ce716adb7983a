package kube

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
)

// TidyEndpoints checks the addresses of a server's replicas as a user wrote them, and spells them out.
func TidyEndpoints(given []string, server string) (tidy []string, err error) {
	for _, text := range given {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "https://" + text
		}
		address, err := Address(&rest.Config{Host: text})
		written, malformed := url.Parse(text) // client-go makes a host of what has none
		switch {
		case err != nil || malformed != nil || written.Hostname() == "" || strings.ContainsAny(text, "@?#, "):
			return nil, errors.New("an endpoint must be one address with no credentials, such as https://10.0.0.2:6443; give --endpoint once for each")
		case !strings.HasPrefix(address, "https://") && strings.HasPrefix(server, "https://"):
			return nil, fmt.Errorf("the endpoint %s would be sent the cluster's credentials without TLS; use https", address)
		case slices.Contains(tidy, address):
			return nil, fmt.Errorf("the endpoint %s is given twice", address)
		}
		tidy = append(tidy, address)
	}
	return tidy, nil
}

// ErrOtherCluster marks an endpoint that is no replica of the cluster.
var ErrOtherCluster = errors.New("belongs to another cluster")

// ReachReplica connects to an endpoint of the cluster that config leads to, which has that ClusterID, and returns its version.
// The client's Config has the name to expect in the replica's certificate. The caller closes the client.
func ReachReplica(ctx context.Context, config *rest.Config, endpoint, cluster string, connect func(*rest.Config) (*Client, error)) (*Client, string, error) {
	server, err := Address(config)
	if err != nil {
		return nil, "", err
	}
	own := rest.CopyConfig(config)
	own.Host = endpoint
	c, err := connect(own)
	if err != nil {
		return nil, "", err
	}
	version, err := c.Version(ctx)
	// A replica's certificate often lacks its own address, but it must hold the cluster's.
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed && config.ServerName == "" {
		c.Close()
		address, _ := url.Parse(server) // it was made from a URL
		own.Host, own.ServerName = server, address.Hostname()
		return ReachReplica(ctx, own, endpoint, cluster, connect)
	}
	var its string
	if err == nil {
		its, err = c.ClusterID(ctx)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("every --endpoint must be a replica of %s: %w", server, err)
	case its != cluster:
		err = fmt.Errorf("the endpoint %s %w than %s", c.Server, ErrOtherCluster, server)
	default:
		return c, version, nil
	}
	c.Close()
	return nil, "", err
}
