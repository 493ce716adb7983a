package report

import (
	"fmt"

	"github.com/cpload/kubectl-cpload/load/result"
)

// findings gives each code once, with the evidence of the first run that has it.
func findings(runs []result.Run) []result.Finding {
	var all []result.Finding
	first := map[string]int{}
	for i, run := range runs {
		for _, f := range run.Findings {
			if first[f.Code] == 0 {
				first[f.Code] = i + 1
			}
			all = append(all, f)
		}
	}
	var once []result.Finding
	for _, same := range groupBy(all, func(f result.Finding) string { return f.Code }) {
		f := same[0]
		if len(runs) > 1 {
			f.Evidence = fmt.Sprintf("In %d of %d runs. Run %d: %s", len(same), len(runs), first[f.Code], f.Evidence)
		}
		once = append(once, f)
	}
	return once
}

func (p *page) diagnosis(runs []result.Run) {
	for i, f := range findings(runs) {
		if i == 0 {
			p.section("Diagnosis", "")
		}
		p.item(cell{indent + "! ", caution}, cell{text: f.Evidence + " " + f.Advice + " [" + f.Code + "]"})
	}
}

func (p *htmlPage) diagnosis(runs []result.Run) {
	for _, f := range findings(runs) {
		p.Notices = append(p.Notices, htmlNotice{"caution", "Diagnosis", f.Evidence + " " + f.Advice + " [" + f.Code + "]"})
	}
}
