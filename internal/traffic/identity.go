package traffic

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
)

// Who sent requests. It is empty where the source does not say.
type Who struct {
	// User may have a * for the part in which alike clients differ.
	User, Agent string
	// Own marks a group of kubectl cpload, whose name is in Agent.
	Own bool
}

// perInstance matches the end of a name that has one value for each pod, machine or replica.
var perInstance = regexp.MustCompile(`(-[b-df-hj-np-tv-z24-9]{6,10}-[b-df-hj-np-tv-z24-9]{5}|\bi-[0-9a-f]{8,17}|` +
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d+([-.]\d+)*)$`)

// Identify gives the same Who for the replicas, nodes and versions of one program.
func Identify(user, agent string) Who {
	user, agent = Clip(user, maxText), Clip(agent, maxText)
	if rest, ok := strings.CutPrefix(agent, "kubectl-cpload/"); ok && strings.HasSuffix(rest, ")") {
		if _, group, ok := strings.Cut(rest[:len(rest)-1], " ("); ok {
			return Who{Agent: group, Own: true}
		}
	}
	return Who{User: withoutInstance(user), Agent: program(agent)}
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
func (id Who) name() string {
	if id.Own {
		return id.Agent
	}
	user := strings.TrimRight(id.User, ":*-")
	user = user[strings.LastIndexByte(user, ':')+1:]
	name, part, _ := strings.Cut(id.Agent, "/")
	switch {
	case strings.HasSuffix(id.User, ":*"):
		return slug(cmp.Or(name, user))
	case part != "":
		return slug(user + "-" + part)
	case strings.HasPrefix(id.User, "system:") || user == name:
		return slug(user)
	}
	return slug(user + "-" + name)
}

func slug(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), "-")
}

// Caller is a user's name as a list of callers has it: the nodes are one, and every other is apart.
func Caller(user string) string {
	if strings.HasPrefix(user, "system:node:") {
		return "system:node:*"
	}
	return Clip(user, maxText)
}
