package etcd

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func FuzzLayout(f *testing.F) {
	f.Add([]byte(`{"format":1,"members":1,"addresses":[{"client":"127.0.0.1:1","peer":"127.0.0.1:2"}]}`))
	f.Add([]byte(`{"format":1,"members":3,"addresses":[{}]}`))
	f.Add([]byte(`{"format":2,"members":{}}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		check(t, os.WriteFile(filepath.Join(dir, layoutFile), content, 0o600))
		l, err := readLayout(dir)
		if err != nil {
			return
		}
		if l.Format != layoutFormat || l.Members < 1 || len(l.endpoints()) != l.Members {
			t.Errorf("%q was accepted, as %+v", content, l)
		}
		check(t, writeLayout(dir, l))
		if again, err := readLayout(dir); err != nil || !reflect.DeepEqual(again, l) {
			t.Errorf("%+v reads back as %+v, %v", l, again, err)
		}
	})
}

func FuzzStoredValue(f *testing.F) {
	f.Add([]byte("k8s\x00"))
	f.Add([]byte(stampMagic))
	f.Add([]byte(stampMagic + "123456789012value"))
	f.Fuzz(func(t *testing.T, value []byte) {
		if got := unstamp(stamp(value)); !bytes.Equal(got, value) {
			t.Errorf("%q reads back as %q", value, got)
		}
		if got := unstamp(value); !bytes.HasPrefix(value, []byte(stampMagic)) && !bytes.Equal(got, value) {
			t.Errorf("%q has no stamp, and reads as %q", value, got)
		}
	})
}
