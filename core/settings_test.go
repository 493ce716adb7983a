package core

import (
	"net"
	"strings"
	"testing"
)

func FuzzPercent(f *testing.F) {
	for _, text := range []string{"10%", "0", "0.1", "1e2%", "%", "5 %", "NaN%", "-0%"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		share, err := parsePercent(text)
		if err != nil {
			return
		}
		if share != 0 && !strings.HasSuffix(text, "%") {
			t.Errorf("%q has no sign, and was read as %v%%", text, share)
		}
		if again, err := parsePercent(formatPercent(share)); err != nil || again != share {
			t.Errorf("%q is %v, and reads back as %v, %v", text, share, again, err)
		}
	})
}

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
