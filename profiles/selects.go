package profiles

// Selects reports whether the threshold covers the requests of a stage, a group and a verb.
func (t Threshold) Selects(stage, clients string, verb Verb) bool {
	return (t.Stage == "" || t.Stage == stage) && (t.Clients == "" || t.Clients == clients) && t.selectsVerb(verb)
}
