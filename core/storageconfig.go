package core

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Backend names a kind of store.
type Backend string

const (
	// BackendMemory lasts as long as the core.
	BackendMemory Backend = "memory"
	// BackendEtcd is embedded, unless Storage.Endpoints names an external one.
	BackendEtcd Backend = "etcd"
)

// Bytes is a size, written like 2Gi.
type Bytes int64

// Storage says where objects are kept.
type Storage struct {
	Backend Backend `yaml:"backend"`

	// Endpoints are the URLs of an external etcd, which the core never compacts by itself.
	Endpoints []string `yaml:"endpoints"`
	// Name gives the core's keys the prefix /cpload/NAME/. Cores with one name on one etcd are replicas.
	Name     string `yaml:"name"`
	CAFile   string `yaml:"caFile,omitempty"`
	CertFile string `yaml:"certFile,omitempty"`
	KeyFile  string `yaml:"keyFile,omitempty"`
	// Disposable has Close remove every key under that prefix from an external etcd.
	Disposable bool `yaml:"-"`

	// DataDir holds the embedded etcd. Empty means a temporary folder.
	DataDir string `yaml:"dataDir"`
	Members int    `yaml:"members"`
	Quota   Bytes  `yaml:"quota"`
	// CompactionInterval is how often the embedded etcd drops the history older than that. Zero is never.
	CompactionInterval time.Duration `yaml:"compactionInterval"`

	// Connections is the size of the pool of connections to etcd.
	Connections int `yaml:"connections"`
	// Timeout bounds each of a call's Attempts. The pause after the nth is n times Backoff.
	Timeout  time.Duration `yaml:"timeout"`
	Attempts int           `yaml:"attempts"`
	Backoff  time.Duration `yaml:"backoff"`
}

func defaultStorage() Storage {
	return Storage{
		Backend: BackendMemory, Name: "default", Members: 1, Quota: 2 << 30, CompactionInterval: 5 * time.Minute,
		Connections: 10, Timeout: 5 * time.Second, Attempts: 3, Backoff: 100 * time.Millisecond,
	}
}

// External reports whether the store is an etcd that the core does not run.
func (s Storage) External() bool { return len(s.Endpoints) > 0 }

func (s Storage) embedded() bool { return s.Backend == BackendEtcd && !s.External() }

var storageName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,62}$`)

func (s Storage) validate(p *problems) {
	const (
		leastQuota, mostConnections = 1 << 20, 1000
		needsEtcd                   = "the memory backend has none; set backend: etcd"
		notOurs                     = "is for the embedded etcd, and endpoints names another; leave one of them out"
	)
	usual := defaultStorage()
	p.check(s.Backend == BackendMemory || s.Backend == BackendEtcd, "storage.backend", "%q is not a backend; use memory or etcd", s.Backend)
	p.check(s.Backend != BackendMemory || !s.External(), "storage.endpoints", needsEtcd)
	for _, field := range []struct {
		path string
		set  bool
	}{
		{"storage.dataDir", s.DataDir != ""}, {"storage.members", s.Members != usual.Members},
		{"storage.quota", s.Quota != usual.Quota}, {"storage.compactionInterval", s.CompactionInterval != usual.CompactionInterval},
	} {
		p.check(!field.set || s.Backend != BackendMemory, field.path, needsEtcd)
		p.check(!field.set || !s.External(), field.path, notOurs)
	}
	p.check(slices.Contains([]int{1, 3, 5}, s.Members), "storage.members", "%d is not 1, 3 or 5", s.Members)
	p.check(s.Quota >= leastQuota, "storage.quota", "%d bytes would not hold the core's own objects; use 1Mi or more", s.Quota)
	p.check(s.CompactionInterval == 0 || s.CompactionInterval >= 100*time.Millisecond, "storage.compactionInterval",
		"%s is too short; use 100ms or more, or 0s for never", s.CompactionInterval)
	p.check(storageName.MatchString(s.Name), "storage.name", "%q cannot be part of a key; use letters, digits, dots and dashes", s.Name)
	p.check(s.Connections > 0 && s.Connections <= mostConnections, "storage.connections", "%d is not from 1 to %d", s.Connections, mostConnections)
	p.check(s.Timeout >= time.Millisecond, "storage.timeout", "%s is too short; use 1ms or more", s.Timeout)
	p.check(s.Attempts > 0, "storage.attempts", "%d would send nothing; use 1 or more", s.Attempts)
	p.check(s.Backoff >= 0, "storage.backoff", "%s is negative; use 0s for none", s.Backoff)
	s.validateEndpoints(p)
}

// validateEndpoints never quotes one, since a refused one may hold a password.
func (s Storage) validateEndpoints(p *problems) {
	p.check((s.CertFile == "") == (s.KeyFile == ""), "storage.certFile", "a client certificate needs both certFile and keyFile")
	p.check(s.External() || !s.hasTLSFiles(), "storage.endpoints", "TLS files are for an external etcd; name its endpoints")
	urls := s.urls()
	for i, endpoint := range urls {
		path := fmt.Sprintf("storage.endpoints[%d]", i)
		u, err := url.Parse(endpoint)
		var host, port string
		if err == nil {
			host, port, _ = net.SplitHostPort(u.Host) // both are empty after an error
		}
		if host == "" || port == "" || u.Scheme != "http" && u.Scheme != "https" || endpoint != u.Scheme+"://"+u.Host {
			p.check(false, path, "must be like https://HOST:PORT, with no user, password or path")
			continue
		}
		p.check(u.Scheme == "https" || !s.hasTLSFiles(), path, "is plain http, so the TLS files would not be used; write https")
		p.check(strings.HasPrefix(urls[0], u.Scheme+":"), path, "mixes http with https; use one for all")
	}
}

func (s Storage) hasTLSFiles() bool { return s.CAFile != "" || s.CertFile != "" }

// urls gives each endpoint a scheme, which etcdctl lets people leave out.
func (s Storage) urls() []string {
	scheme := "http://"
	if s.hasTLSFiles() {
		scheme = "https://"
	}
	urls := make([]string, len(s.Endpoints))
	for i, endpoint := range s.Endpoints {
		if urls[i] = strings.TrimSuffix(strings.TrimSpace(endpoint), "/"); !strings.Contains(endpoint, "://") {
			urls[i] = scheme + urls[i]
		}
	}
	return urls
}
