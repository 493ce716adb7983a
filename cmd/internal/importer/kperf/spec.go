package kperf

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/profiles"
	"github.com/cpload/kubectl-cpload/profiles/compose"
)

// defaultTotal is what kperf sends if its first spec has neither a total nor a duration.
const defaultTotal = 1000

// connections is how a runner reaches the server.
type connections struct {
	count       int
	contentType profiles.ContentType
	http2       bool
	// rate is also kperf's limit on each connection, unless it is 0.
	rate float64
}

// spec adds a stage, and a group that sends only in it.
func (c *converter) spec(path, name string, s spec, last bool) {
	within(c, path+".conns", s.Conns, 0, maxCount)
	within(c, path+".client", s.Client, 0, maxCount)
	within(c, path+".maxRetries", max(s.MaxRetries, 0), 0, maxRetries)
	first := c.pool == nil
	t, inner := c.traffic(path, s)
	c.connect(path, s, t.Rate)
	// kperf's workers take its connections in turn, so any beyond their number stay unused.
	workers := cmp.Or(s.Client, 1)
	g := profiles.Group{
		Name: name, Count: min(c.pool.count, workers) * c.runners, QPS: -1, Stages: []string{name},
		Retries: max(s.MaxRetries, 0), ContentType: c.pool.contentType, Gzip: true, HTTP2: c.pool.http2,
	}
	kept := c.mix(inner+".requests", t.Requests, &g)
	if !first && t.Total == 0 && t.Duration == 0 {
		c.Addf(inner+".total", "give a total, or a duration in seconds; kperf has a default only for the first spec")
	}
	if len(c.Problems) > 0 {
		return
	}

	out := &c.profile.Spec
	at := compose.Item("spec.clients", len(out.Clients))
	if kept == 0 {
		at = ""
	}
	t = c.chooseEnd(at, inner, t, first)
	length := float64(t.Duration)
	if t.Total > 0 {
		g.Total = max(1, int(math.Round(float64(t.Total)*float64(c.runners)*kept)))
	}
	switch {
	case t.Rate > 0:
		g.Rate, g.Arrivals = profiles.Rate(tidy(t.Rate*float64(c.runners)*kept)), profiles.Uniform
		if t.Total > 0 {
			length = float64(t.Total) / t.Rate
		}
		if t.Total > 0 && kept > 0 {
			length = max(length, float64(g.Total)/float64(g.Rate)) // the total may have been rounded up
		}
		if length > maxSeconds {
			c.Addf(inner+".total", "takes over 30 days at this rate; lower it, or raise the rate")
		}
		if kept > 0 {
			c.note(at, path+".client", "no cap of %d in flight, since this is an open loop", workers*c.runners)
		}
	case kept == 0 && t.Duration == 0:
		return // it has neither requests nor a length
	default:
		g.Concurrency = workers * c.runners
		if t.Duration == 0 {
			length = c.timeForTotal(at, inner, g, last)
		}
	}
	if most := c.pool.rate * float64(min(c.pool.count, workers)); kept > 0 && most > 0 && (t.Rate == 0 || t.Rate > most) {
		c.note(at, inner+".rate", "kept, though kperf limits each connection to the first spec's rate, and so a runner to %s a second", humanize.Commaf(most))
	}
	out.Stages = append(out.Stages, profiles.Stage{Name: name, Duration: wholeMilliseconds(length), Measure: true, Scale: 1})
	if kept > 0 {
		out.Clients = append(out.Clients, g)
	}
}

// traffic finds a spec's traffic, and its path, in either of the places where kperf has had it.
func (c *converter) traffic(path string, s spec) (Traffic, string) {
	t := s.Traffic
	if mode := keyword(s.Mode); mode != "" && mode != "weighted-random" {
		c.Addf(path+".mode", "%s cannot be imported, only weighted-random; import the audit log that it replays instead", strictyaml.Quote(s.Mode))
	}
	if s.ModeConfig != nil {
		if t.Rate != 0 || t.Total != 0 || t.Duration != 0 || len(t.Requests) > 0 {
			c.Addf(path+".modeConfig", "excludes a rate, total, duration or requests beside it; move them into it")
		}
		t, path = *s.ModeConfig, path+".modeConfig"
	}
	within(c, path+".rate", t.Rate, 0, maxRate)
	within(c, path+".total", t.Total, 0, math.MaxInt32)
	within(c, path+".duration", t.Duration, 0, maxSeconds)
	return t, path
}

// connect takes the connections from the first spec, and notes where a later one asks for others.
func (c *converter) connect(path string, s spec, rate float64) {
	contentType, err := strictyaml.ParseEnum(s.ContentType, []profiles.ContentType{profiles.JSON, profiles.Protobuf})
	if err != nil {
		c.Addf(path+".contentType", "%v", err)
	}
	if c.pool == nil {
		c.pool = &connections{count: cmp.Or(s.Conns, 1), contentType: cmp.Or(contentType, profiles.JSON), http2: !s.DisableHTTP2, rate: rate}
	}
	unused := func(field string, differs bool) {
		if differs {
			c.note("", path+"."+field, "left out: kperf too takes it from the first spec")
		}
	}
	unused("conns", s.Conns != 0 && s.Conns != c.pool.count)
	unused("contentType", contentType != "" && contentType != c.pool.contentType)
	unused("disableHTTP2", s.DisableHTTP2 && c.pool.http2)
}

// chooseEnd leaves the total or the duration, whichever ends the spec in kperf, or both where only the server's speed can tell.
func (c *converter) chooseEnd(at, path string, t Traffic, first bool) Traffic {
	switch {
	case t.Total == 0 && t.Duration == 0:
		t.Total = defaultTotal
		c.note(at, path+".total", "not given, so it is kperf's default of %s for each runner", humanize.Comma(defaultTotal))
	case t.Total == 0 || t.Duration == 0:
	case first:
		t.Duration = 0
		c.note(at, path+".duration", "left out: in the first spec, kperf too ignores it beside a total")
	case t.Rate == 0:
		c.note(at, path+".total", "if it is sent early, the stage may idle for the rest of its duration, where kperf goes on")
	case t.Rate*float64(t.Duration) < float64(t.Total):
		t.Total = 0
		c.note(at, path+".total", "left out: the duration ends first")
	default:
		t.Duration = 0
		c.note(at, path+".duration", "left out: the total is sent first")
	}
	return t
}

// timeForTotal is the seconds that a total without a rate gets. It is generous only
// where the run ends with that total, which takes every earlier group to have one.
func (c *converter) timeForTotal(at, path string, g profiles.Group, last bool) float64 {
	rounds := math.Ceil(float64(g.Total) / float64(g.Concurrency))
	if last && !slices.ContainsFunc(c.profile.Spec.Clients, func(earlier profiles.Group) bool { return earlier.Total == 0 }) {
		length := min(max(rounds, 600), 24*60*60)
		c.comments.Addf(at, "The run ends with the total; the stage's duration is only a limit.")
		return length
	}
	length := min(max(math.Ceil(rounds/10), 10), 24*60*60)
	c.note(at, path+".total", "this stage cannot end with its total, so it gets %s: it idles if it is done sooner, "+
		"and sends fewer if not; adjust its duration", strictyaml.FormatDuration(wholeMilliseconds(length)))
	return length
}

// wholeMilliseconds rounds up, so that a stage has room for its total's last request.
func wholeMilliseconds(length float64) time.Duration {
	return time.Duration(max(1, math.Ceil(tidy(length*1000)))) * time.Millisecond
}

// tidy removes the noise of binary fractions, as in 0.30000000000000004.
func tidy(f float64) float64 { return math.Round(f*1e9) / 1e9 }
