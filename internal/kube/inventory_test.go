package kube

import (
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
)

func TestARunIsTakenForDeadOnlyIfItsMarkersWereInSight(t *testing.T) {
	pod := func(namespace, name string) []Object {
		return []Object{{Place: new(Pods.In(namespace)), Name: Name("id", name), RunID: "id"}}
	}
	for what, c := range map[string]struct {
		inventory Inventory
		found     []Object
		want      bool
	}{
		"all was listed":                 {Inventory{leasesIn: new("")}, pod("shop", "0-0"), true},
		"Leases in its namespace":        {Inventory{leasesIn: new("shop")}, pod("shop", "0-0"), true},
		"Leases only in another":         {Inventory{leasesIn: new("home")}, pod("shop", "0-0"), false},
		"no Leases":                      {Inventory{}, pod("shop", "0-0"), false},
		"no Leases, and it uses none":    {Inventory{}, pod("shop", "alive-3"), true},
		"only its first namespace":       {Inventory{namespace: "cpload-id-0", leasesIn: new("cpload-id-0")}, pod("cpload-id-0", "0-0"), true},
		"only another of its namespaces": {Inventory{namespace: "cpload-id-1", leasesIn: new("cpload-id-1")}, pod("cpload-id-1", "0-1"), false},
	} {
		check.Equal(t, what, c.inventory.ShowsState(c.found), c.want)
	}
}
