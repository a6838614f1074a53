package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// namedGroups is how many groups a failure names.
const namedGroups = 5

// Recovery rules on whether a share of the streams is back. Both a pass and a failure have to be proved by the
// range of missing clients, and anything between them is inconclusive.
func Recovery(s *view.Snapshot, share observe.Share) Ruling {
	missing, expected := s.Streams.Missing, expectedStreams(s)
	switch {
	case missing == nil && s.State == view.StateNoData:
		return Ruling{observe.Inconclusive, s.Reason}
	case missing == nil:
		return Ruling{observe.Inconclusive, "no source tells how many streams are missing: 'stormwatch check' shows what is read"}
	case expected == 0:
		return Ruling{observe.Inconclusive, "no stream is open, and none is known to be missing"}
	}
	back, allowed := int(expected-missing.Estimate), expected-int64(share.Of(int(expected)))
	reason := fmt.Sprintf("%s of %s (%s) are back", model.Count(back), model.CountOf(expected, "stream"), model.Percent(back, int(expected)))
	if missing.High > 0 {
		reason += ", " + missing.String()
	}
	switch {
	case missing.Low > allowed:
		return Ruling{observe.Fail, reason + whereMissing(s)}
	case missing.Estimate <= allowed && (missing.High <= allowed || missing.High-missing.Low <= s.Streams.Margin):
		return Ruling{observe.Pass, reason}
	}
	return Ruling{observe.Inconclusive, fmt.Sprintf("%s: the range is too wide to tell whether %s are back", reason, share)}
}

// expectedStreams is 0 when it is not known.
func expectedStreams(s *view.Snapshot) int64 { return *cmp.Or(s.Streams.Expected, &s.Streams.Wanted) }

// whereMissing names the groups and cohorts that certainly lack streams, the worst first.
func whereMissing(s *view.Snapshot) string {
	type short struct {
		name    string
		missing view.Range
	}
	var all []short
	for _, g := range s.Groups {
		if g.Missing != nil && g.Missing.Low > 0 {
			all = append(all, short{g.Label + " " + cmp.Or(g.Value, "(none)"), *g.Missing})
		}
	}
	for _, c := range s.Clients.Cohorts {
		if n := int64(c.Gone + c.Waiting + c.Polling); n > 0 && c.Name != "" {
			all = append(all, short{"cohort " + c.Name, view.Range{Low: n, Estimate: n, High: n}})
		}
	}
	slices.SortStableFunc(all, func(a, b short) int { return cmp.Compare(b.missing.Estimate, a.missing.Estimate) })
	var text strings.Builder
	for _, g := range all[:min(len(all), namedGroups)] {
		fmt.Fprintf(&text, "; %s: %s", g.name, g.missing.String())
	}
	if more := len(all) - namedGroups; more > 0 {
		fmt.Fprintf(&text, "; and %s", model.CountOf(more, "more group"))
	}
	return text.String()
}

func stranded(s *view.Snapshot) bool {
	return slices.ContainsFunc(s.Findings, func(f view.Finding) bool { return f.ID == "stranded" })
}

// stranding remembers that too many clients gave up. The count of missing clients falls as their visits would
// have ended, and a gate must not be passed by waiting for that.
type stranding struct {
	// reason is that of the first failure, and missing the count at the time of the latest.
	reason  string
	missing int64
	at      time.Time
}

// uphold turns a ruling into a failure, unless the count fell so suddenly that the clients must have returned.
func (g *stranding) uphold(s *view.Snapshot, r Ruling) Ruling {
	const sudden = time.Minute
	switch missing := s.Streams.Missing; {
	case missing == nil:
	case r.Result == observe.Fail && stranded(s):
		*g = stranding{cmp.Or(g.reason, r.Reason), missing.Estimate, s.Time}
	case s.Time.Sub(g.at) <= sudden && 3*missing.Estimate < g.missing:
		*g = stranding{}
	case g.reason != "" && r.Result != observe.Fail:
		return Ruling{observe.Fail, "clients gave up, and only new ones have taken their place. When that was first seen, " + g.reason}
	}
	return r
}

// recovery is [Recovery], with the pass withheld while a source cannot be trusted.
func (c Condition) recovery(s *view.Snapshot) Ruling {
	r := Recovery(s, c.Recovered)
	if why := unreliable(s); why != "" && s.Streams.Missing == nil {
		return Ruling{observe.Inconclusive, why}
	} else if why != "" && r.Result == observe.Pass {
		return Ruling{observe.Inconclusive, r.Reason + ", but " + why}
	}
	return r
}

// unreliable is [unread], except that a server which has stopped answering is left to the range: a deploy
// removes servers on purpose.
func unreliable(s *view.Snapshot) string {
	if s.Past == view.PastReading || !slices.ContainsFunc(s.Sources, func(source view.Source) bool { return source.Up }) {
		return unread(s)
	}
	for _, source := range s.Sources {
		switch {
		case !source.Up && source.Error == "":
			return source.Name + " has not answered yet"
		case source.Up && source.Warning != "" && !source.Advice:
			return source.Name + ": " + source.Warning
		}
	}
	return ""
}
