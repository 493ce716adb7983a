package bench

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/safetext"
)

const paramPrefix = "params."

// Redact removes from a stored document what a run would not save today: templates, bodies, parameters that may be
// secrets, what messages quote of them, and all of a status but its phase and conditions. No figure changes.
func Redact(doc Document) {
	switch d := doc.(type) {
	case *Result:
		d.redact()
	case *Trend:
		d.Newest.redact()
	case *Search:
		for _, step := range d.Steps {
			step.Result.redact()
		}
	case *Comparison:
		aliases := safetext.Aliases{}
		for _, side := range []*Side{&d.Base, &d.Candidate} {
			for name, value := range side.Result.redact() {
				hide := strings.NewReplacer(name+"="+value, name+"="+aliases.Of(name, value))
				side.Label, side.Name = hide.Replace(side.Label), hide.Replace(side.Name)
				for i, w := range d.Warnings {
					d.Warnings[i].Message = hide.Replace(w.Message)
				}
			}
		}
		for i, w := range d.Warnings {
			if w.Code == "profiles-differ" {
				d.Warnings[i].Message = cmp.Or(loadDifference(d.Base.Result.Profile, d.Candidate.Result.Profile, false), "their profiles differ")
			}
		}
	case *Sweep:
		aliases := safetext.Aliases{}
		for _, point := range d.Points {
			for name, value := range point.Result.redact() {
				if i := slices.Index(d.Flags, name); i >= 0 {
					point.Values[i] = aliases.Of(name, value)
				}
			}
		}
	}
}

// redact returns the overrides that it has hidden, with the values that they had.
func (r *Result) redact() map[string]string {
	var secrets safetext.Secrets
	secrets.Add(r.Profile.Confidential()...)
	before := r.Profile.Spec.Params
	r.Profile = *r.Profile.Redacted()
	hidden := map[string]string{}
	for name, shown := range r.Profile.Spec.Params {
		if value, given := r.Overrides[paramPrefix+name]; given && shown != before[name] {
			hidden[paramPrefix+name], r.Overrides[paramPrefix+name] = value, shown.Text()
		}
	}
	for _, run := range r.Runs {
		for _, cause := range run.Causes {
			for i, sample := range cause.Samples {
				cause.Samples[i] = secrets.HideEchoes(sample)
			}
		}
		for i, w := range run.Warnings {
			if start, status, found := strings.Cut(w.Message, "whose status was "); found && w.Code == "set-up-unfinished" { // only in stored results
				w.Message = start + "whose status was " + phaseAndConditions(status)
			}
			run.Warnings[i].Message = secrets.HideEchoes(w.Message)
		}
		for _, l := range run.Lifecycle {
			for i, s := range l.Stragglers {
				l.Stragglers[i].Status = secrets.Hide(phaseAndConditions(s.Status))
			}
		}
	}
	return hidden
}

// statusPart finds a phase, or a condition and its reason, in a straggler's status. plainStatus is one that has no more.
var (
	statusPart  = regexp.MustCompile(`(?:^|, )(phase=[A-Za-z][\w ./-]*|[A-Za-z][\w./-]*=(?:True|False|Unknown))(?: \(([A-Za-z]\w*)[:)])?`)
	plainStatus = regexp.MustCompile(`^([a-z ]*|((phase=[\w ./\[\]-]+|[\w ./\[\]-]+=(True|False|Unknown)( \([\w ./\[\]-]+\))?)(, |$))+)$`)
)

func phaseAndConditions(status string) string {
	if plainStatus.MatchString(status) {
		return status
	}
	var parts []string
	for _, match := range statusPart.FindAllStringSubmatch(status, -1) {
		parts = append(parts, strings.TrimSuffix(match[1]+" ("+match[2]+")", " ()"))
	}
	return cmp.Or(strings.Join(parts, ", "), "no phase or conditions")
}
