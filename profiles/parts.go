package profiles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// maxDocuments bounds those of one template, and so the requests that one create sends.
const maxDocuments = 50

// split leaves a set with the one document of its template that requests are about, and returns a part for each of the others.
func (s *ObjectSet) split() (parts []ObjectSet, err error) {
	documents, err := documentsOf(s.Template)
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	lead, err := leadOf(documents, s.Resource)
	if err != nil {
		return nil, err
	}
	s.Template = Manifest(documents[lead].Raw)
	ofKind := map[string]int{}
	for _, document := range slices.Delete(documents, lead, lead+1) {
		name := fmt.Sprintf("%.35s.%.24s", s.Name, strings.ToLower(document.Get("kind").Str))
		if ofKind[name]++; ofKind[name] > 1 {
			name += fmt.Sprint("-", ofKind[name])
		}
		parts = append(parts, ObjectSet{Name: name, PartOf: s.Name, Count: s.Count, Template: Manifest(document.Raw), KeepKeys: s.KeepKeys})
	}
	return parts, nil
}

// documentsOf returns the items of a list, and nothing for any other template. A file of several documents has been
// read as a list, and so is what `kubectl get` prints unless it is given a name.
func documentsOf(template Manifest) ([]gjson.Result, error) {
	list := gjson.Parse(string(template))
	// A custom kind may be called AllowList, and have items of its own.
	if kind := list.Get("kind").Str; !strings.HasSuffix(kind, "List") || kind != "List" && kind != list.Get("items.0.kind").Str+"List" {
		return nil, nil
	}
	if n := list.Get("items.#").Int(); n == 0 || n > maxDocuments {
		return nil, fmt.Errorf("is a list of %d objects, and a template has from 1 to %d", n, maxDocuments)
	}
	documents, seen := list.Get("items").Array(), map[[3]string]int{}
	for i, document := range documents {
		id := [3]string{document.Get("apiVersion").Str, document.Get("kind").Str, document.Get("metadata.name").Str}
		switch {
		case len(documents) == 1:
		case id[0] == "" || id[1] == "":
			return nil, fmt.Errorf("document %d has no apiVersion or no kind; add them, or remove it", i+1)
		case seen[id] > 0:
			return nil, fmt.Errorf("documents %d and %d have the same kind and name; rename or remove one", seen[id], i+1)
		}
		seen[id] = i + 1
	}
	return documents, nil
}

// leadOf picks the last document of the resource. Without one, it picks the only custom resource, or else the last document.
func leadOf(documents []gjson.Result, resource string) (int, error) {
	word, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(resource)), ".")
	var fits []int
	for i, document := range documents {
		kind := strings.ToLower(document.Get("kind").Str)
		group, _, _ := strings.Cut(document.Get("apiVersion").Str, "/")
		custom := strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
		if word == "" && custom || slices.Contains([]string{kind, kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies"}, word) {
			fits = append(fits, i)
		}
	}
	switch {
	case len(documents) == 1 || word == "" && len(fits) != 1:
		return len(documents) - 1, nil
	case len(fits) == 0:
		kinds := fold.Map(documents, func(document gjson.Result) string { return document.Get("kind").Str })
		return 0, fmt.Errorf("has no document of the resource %s; write the kind in full: %s", strictyaml.Quote(resource), strictyaml.Suggest(resource, kinds))
	}
	return fits[len(fits)-1], nil
}

// parts checks that each part follows a generated set, and that nothing else is asked of it.
func (c *checker) parts() {
	split := map[string]bool{}
	for i, part := range c.spec.Objects {
		if part.PartOf == "" {
			continue
		}
		path := item("spec.objects", i) + ".partOf"
		lead, found := c.sets[part.PartOf]
		c.require(found && !lead.Existing && lead.PartOf == "", path, "must name a generated set that is not itself a part")
		c.require(!part.Existing && part.Count == lead.Count && part.Pool == 0 && len(part.Await) == 0, path,
			"needs a generated set with the same count as the whole, and no pool or await")
		split[part.PartOf] = true
	}
	for i, g := range c.spec.Clients {
		used := fold.Map(g.behaviourSets(), func(name *string) string { return *name })
		for j, r := range g.Requests {
			used = append(used, r.Objects)
			c.require(r.Verb != DeleteCollection || !split[r.Objects], item(item("spec.clients", i)+".requests", j),
				"cannot delete objects of several documents as a collection; use delete")
		}
		for _, name := range append(used, fold.Map(g.Watches, func(w Watch) string { return w.Objects })...) {
			c.require(c.sets[name].PartOf == "", item("spec.clients", i), "uses %s, which is only a part; name the set that it is part of", strictyaml.Quote(name))
		}
	}
}

// sentForEach is how many HTTP requests a group's average request needs: a create or a delete sends one for each document.
func (s *Spec) sentForEach(g Group) float64 {
	parts := map[string]float64{}
	for _, set := range s.Objects {
		if set.PartOf != "" {
			parts[set.PartOf]++
		}
	}
	return 1 + g.Average(func(r Request) float64 {
		if r.ReachesParts() {
			return parts[r.Objects]
		}
		return 0
	})
}

// ReachesParts reports whether the request makes or deletes all of an object's documents, and not only the one that it names.
func (r Request) ReachesParts() bool { return r.UsesPool() && r.Stores() && r.Expect == "" }
