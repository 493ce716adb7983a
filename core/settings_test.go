package core

import (
	"net"
	"strings"
	"testing"
)

// An endpoint is dialled and printed as it stands, so it must be a scheme, a host and a port, and no more.
func FuzzEtcdEndpoint(f *testing.F) {
	for _, endpoint := range []string{"h:1", " https://[::1]:2379/", "http://:1", "http://h:", "http://::1:2", "https://u:hunter2@h:1", "unix://h:1", "h:1/path", "]:1"} {
		f.Add(endpoint, false)
		f.Add(endpoint, true)
	}
	f.Fuzz(func(t *testing.T, endpoint string, withTLS bool) {
		storage := Storage{Endpoints: []string{endpoint}}
		if withTLS {
			storage.CAFile = "ca.pem"
		}
		var p problems
		storage.validateEndpoints(&p)
		if err := p.err(); err != nil {
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
			return
		}
		scheme, address, _ := strings.Cut(storage.urls()[0], "://")
		host, port, err := net.SplitHostPort(address)
		if err != nil || host == "" || port == "" || strings.ContainsAny(address, "@/?# ") || scheme != "https" && (scheme != "http" || withTLS) {
			t.Errorf("%q was accepted, as %s://%s", endpoint, scheme, address)
		}
	})
}
