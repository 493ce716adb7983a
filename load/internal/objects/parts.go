package objects

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/profiles"
)

// ownKin, before a document's place among its kin, is the variable for that document's name.
const ownKin = own + "kin."

// notReferences are the fields whose values only happen to equal a document's name, as the image of one called redis does.
var notReferences = []string{"apiVersion", "kind", "namespace", "image", "command", "ports", "port", "targetPort"}

// Join makes a set a part of another: one more document of each of its objects, made before it and deleted after it.
func (s *Spec) Join(whole *Spec) {
	s.Whole, whole.Parts = whole, append(whole.Parts, s)
	s.Verbs[profiles.Create], s.Verbs[profiles.Delete] = whole.Verbs[profiles.Create], whole.Verbs[profiles.Delete]
	// Charts give one name to documents of several kinds, so a reference to that name must fit them all.
	for _, kin := range s.kin() {
		if name := s.writtenName(); name != "" && kin.writtenName() == name {
			if kin != s {
				s.namesake = kin
			}
			break
		}
	}
}

// kin returns the sets of all the documents of an object, or nothing if it has only one.
func (s *Spec) kin() []*Spec {
	if s.Whole != nil {
		return s.Whole.kin()
	}
	if len(s.Parts) == 0 {
		return nil
	}
	return append([]*Spec{s}, s.Parts...)
}

func (s *Spec) writtenName() string { return gjson.Get(string(s.Template), "metadata.name").Str }

// referToKin turns each value that is the name of one of the object's documents into that document's generated name.
func (s *Spec) referToKin(d *draft) {
	named := map[string]int{}
	for i, kin := range s.kin() {
		named[kin.writtenName()] = i
	}
	if delete(named, ""); len(named) == 0 {
		return
	}
	var references []gjson.Result
	var visit func(key, value gjson.Result) bool
	visit = func(key, value gjson.Result) bool {
		switch _, isName := named[value.Str]; {
		case slices.Contains(notReferences, key.Str):
		case value.Type == gjson.JSON:
			value.ForEach(visit)
		case isName:
			references = append(references, value)
		}
		return true
	}
	gjson.ParseBytes(d.json).ForEach(visit)
	var out []byte
	from := 0
	for _, value := range references {
		out = append(append(out, d.json[from:value.Index]...), quote(variable(ownKin+strconv.Itoa(named[value.Str])))...)
		from = value.Index + len(value.Raw)
	}
	d.json = append(out, d.json[from:]...)
}

// kinName fills in a variable that referToKin made.
func (s *Spec) kinName(variable string, p particulars) (string, bool) {
	place, is := strings.CutPrefix(variable, ownKin)
	if !is {
		return "", false
	}
	i, _ := strconv.Atoi(place)
	kin := s.kin()[i]
	return kin.prefix(p.runID) + numberOf(Object{p.n, p.pooled}) + kin.suffix(p.n), true
}
