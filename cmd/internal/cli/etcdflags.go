package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// etcdFlags put a core on etcd. Each of them implies that backend.
type etcdFlags struct {
	servers, caFile, certFile, keyFile, dataDir, quota string
	members                                            int
	compaction                                         time.Duration
}

// addPlace adds the flags that say where an etcd is.
func (f *etcdFlags) addPlace(flags *pflag.FlagSet) {
	flags.StringVar(&f.servers, "etcd-servers", "", "`URLs` of an external etcd, with commas between; never a cluster's")
	flags.StringVar(&f.caFile, "etcd-cafile", "", "`file` with the authority that signed the external etcd's certificate")
	flags.StringVar(&f.certFile, "etcd-certfile", "", "`file` with a client certificate for the external etcd")
	flags.StringVar(&f.keyFile, "etcd-keyfile", "", "`file` with that certificate's key")
	flags.StringVar(&f.dataDir, "etcd-data-dir", "", "`folder` in which the embedded etcd keeps its data")
}

func (f *etcdFlags) addEmbedded(flags *pflag.FlagSet, defaults core.Storage) {
	flags.IntVar(&f.members, "etcd-members", defaults.Members, "members of the embedded etcd: 1, 3 or 5")
	flags.StringVar(&f.quota, "etcd-quota", strictyaml.FormatSize(defaults.Quota), "`size` past which the embedded etcd refuses writes")
	flags.DurationVar(&f.compaction, "etcd-compaction-interval", defaults.CompactionInterval, "how often the embedded etcd drops old history; 0 is never")
}

func (f *etcdFlags) apply(set *pflag.FlagSet, storage *core.Storage) (err error) {
	set.Visit(func(flag *pflag.Flag) {
		if !strings.HasPrefix(flag.Name, "etcd-") {
			return
		}
		storage.Backend = core.BackendEtcd
		switch flag.Name {
		case "etcd-servers":
			storage.Endpoints = strings.Split(f.servers, ",")
		case "etcd-cafile":
			storage.CAFile = f.caFile
		case "etcd-certfile":
			storage.CertFile = f.certFile
		case "etcd-keyfile":
			storage.KeyFile = f.keyFile
		case "etcd-data-dir":
			if storage.DataDir = f.dataDir; f.dataDir == "" {
				err = usagef("--etcd-data-dir is empty, so the data would be lost at the end; name a folder, or leave it out")
			}
		case "etcd-members":
			storage.Members = f.members
		case "etcd-compaction-interval":
			storage.CompactionInterval = f.compaction
		case "etcd-quota":
			var bad error
			if storage.Quota, bad = strictyaml.ParseSize[core.Bytes](f.quota); bad != nil {
				err = usagef("--etcd-quota: %w", bad)
			}
		}
	})
	return err
}

// checkEtcd finds out, without writing, that an external etcd answers and is no cluster's.
func checkEtcd(ctx context.Context, storage core.Storage) error {
	etcd, err := core.OpenEtcd(ctx, storage)
	if err != nil {
		return err
	}
	return etcd.Close()
}
