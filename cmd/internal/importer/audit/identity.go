package audit

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
)

// identity is what the clients of one group share.
type identity struct {
	// user has a * for the part in which the clients differ.
	user, agent string
	// own marks a group of kubectl cpload, whose name is in agent.
	own bool
}

// perInstance matches the end of a name that has one value for each pod, machine or replica.
var perInstance = regexp.MustCompile(`(-[b-df-hj-np-tv-z24-9]{6,10}-[b-df-hj-np-tv-z24-9]{5}|\bi-[0-9a-f]{8,17}|` +
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d+([-.]\d+)*)$`)

func identify(user, agent string) identity {
	if rest, ok := strings.CutPrefix(agent, "kubectl-cpload/"); ok && strings.HasSuffix(rest, ")") {
		if _, group, ok := strings.Cut(rest[:len(rest)-1], " ("); ok {
			return identity{agent: group, own: true}
		}
	}
	return identity{user: withoutInstance(user), agent: program(agent)}
}

func withoutInstance(user string) string {
	for _, prefix := range []string{"system:node:", "system:bootstrap:"} {
		if strings.HasPrefix(user, prefix) {
			return prefix + "*"
		}
	}
	if at := perInstance.FindStringIndex(user); at != nil && at[0] > 0 {
		return user[:at[0]] + "*"
	}
	return user
}

// program drops the versions and the platform from "NAME/VERSION (OS/ARCH) kubernetes/COMMIT/PART".
func program(agent string) string {
	name, _, _ := strings.Cut(agent, "/")
	_, build, _ := strings.Cut(agent, ") kubernetes/")
	if _, part, _ := strings.Cut(build, "/"); part != "" && part != name && !strings.HasPrefix(part, "system:") {
		return withoutInstance(name) + "/" + withoutInstance(part)
	}
	return withoutInstance(name)
}

// name proposes a name for the group.
func (id identity) name() string {
	if id.own {
		return id.agent
	}
	user := strings.TrimRight(id.user, ":*-")
	user = user[strings.LastIndexByte(user, ':')+1:]
	name, part, _ := strings.Cut(id.agent, "/")
	switch {
	case strings.HasSuffix(id.user, ":*"):
		return slug(cmp.Or(name, user))
	case part != "":
		return slug(user + "-" + part)
	case strings.HasPrefix(id.user, "system:") || user == name:
		return slug(user)
	}
	return slug(user + "-" + name)
}

func slug(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), "-")
}

// globs matches any of the patterns, in which * stands for any text and ? for one character. It is nil for none.
func globs(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	wildcards, each := strings.NewReplacer(`\*`, ".*", `\?`, "."), make([]string, len(patterns))
	for i, pattern := range patterns {
		each[i] = wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")))
	}
	return regexp.MustCompile(`(?s)^(` + strings.Join(each, "|") + `)$`)
}
