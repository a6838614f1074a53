// Package diagnose names the causes of a storm. Each finding is a pure rule over a snapshot and its
// evidence, judged afresh at every tick, so that later evidence withdraws it. docs/findings.md and
// docs/client-findings.md have the thresholds and the reasons for them.
package diagnose

import (
	"fmt"
	"slices"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const fullJitter = "Use full jitter: make each client wait a random time between 0 and its backoff delay."

// fixes says what to change, for every finding there is.
var fixes = map[string]string{
	"lockstep":            fullJitter + " For EventSource, send a random retry: field from the server.",
	"narrow-jitter":       fullJitter,
	"burst":               "Spread the first retry at random over several seconds.",
	"no-backoff":          "Make clients double their delay after each failed attempt, up to a limit such as 30 s.",
	"backoff-ratchet":     "Reset the backoff once a stream has been healthy for a few seconds.",
	"retry-after-ignored": "Make clients wait as long as Retry-After says, or shed with 200 and a random retry: field.",
	"retry-after-echo":    "Give each client a random Retry-After, from a wide range such as 5 to 30 s.",
	"stranded":            StrandedAdvice(Stranding{}),
	"periodic-drop":       "Raise the idle timeout of the proxy or server that closes them. To prevent it, send a heartbeat at half of the shortest idle timeout on the way.",
	"no-resume":           "Make clients keep the last event id, and send it as Last-Event-ID when they reconnect.",
	"resume-loop":         "Restart these clients. To prevent it, make a client that gets a 410 forget its cursor and load the full state.",
	"resync-stampede":     "Cache the answer to polls for a second or so, and let polls that arrive together share one read of the origin. To prevent the burst, make clients poll at random times.",
	"cap-exceeded":        "Lower the cap to leave room for the excess. To prevent it, make the server check the cap and count the new stream in one atomic step.",
	"cap-too-low":         "Raise the cap or add instances. To prevent it, keep enough room for every client even with one instance down.",
	"health-check-shed":   "Exempt the health endpoint from the cap, or a load balancer may take a full server out of service.",
	"scale-flap":          "Pause scaling down until the streams are steady. To prevent it, scale on open streams averaged over minutes, and not on arrivals.",
	"crash-loop":          "Take the instance out of service, and read its log from before the last restart.",
	"imbalance":           "Close some streams on the busiest instance, a few at a time. To prevent it, drain instances gradually and limit how long a stream may last.",
	"split-brain":         "Make these clients reload their state. Then check that the server replays every missed update, and that clients apply it.",
	"retry-overload":      "Limit the rate of accepts and shed the rest at once. To prevent it, drop queued requests whose client has left, and make clients back off.",
	"flapping":            "Find what closes streams so soon: the latest release, or a timeout on the way. To prevent the loop, make clients wait before they reopen.",
	"duplicate-streams":   "Reload or restart these clients. To prevent it, make a client close its old stream and cancel its retry timer before it opens a new one.",
	"silent-streams":      "Flush the compressor after every event, or exempt streams from compression and from buffering in proxies.",
	"refused-loop":        "Find why these clients are denied. To prevent the loop, make a denied client get a new token or stop.",
	"fallback-failing":    "Bring the poll endpoint back. To keep it up when streams are down, serve it from a cache and exempt it from the cap.",
	"id-takeover":         "Close one of the two tabs or processes. To prevent it, give each connection its own id, or make a client stop when it is replaced.",
	"recurring-storm":     "Look for something with that interval: a token lifetime, a scheduled job or a proxy reload. To prevent it, give each client a random expiry.",
	"no-connect-timeout":  "Find what holds these requests, such as a server that hangs or sends its headers late. Give clients a connect timeout of about 10 s.",
	"never-subscribed":    "Restart these clients. Then check that they subscribe again after every reconnect, and that the server answers each subscription.",
	"generator-limited":   "Run fewer clients per agent, or give it more files, source addresses and CPU.",
}

// fixesBeyondSSE replace those that speak of retry: or Last-Event-ID, which other protocols do not have.
var fixesBeyondSSE = map[string]string{
	"lockstep":            fullJitter,
	"retry-after-ignored": "Make clients wait as long as Retry-After says. A browser's WebSocket cannot read it, so in a browser use backoff with full jitter.",
	"no-resume":           "Keep the cursor across reconnects, and send it when subscribing again.",
}

var (
	cohortRules = []func(*facts, *view.CohortEvidence) ruling{
		splitBrain, stranded, resumeLoop, periodicDrop, silentStreams, refusedLoop, fallbackFailing, duplicateStreams,
		flappingClients, redialing, idTakeover, noConnectTimeout, neverSubscribed,
	}
	waveRules = []waveRule{
		{newest(generatorLimited), []string{"generator-limited"}},
		{jitter, []string{"lockstep", "narrow-jitter", "burst"}},
		{backoffRatchet, []string{"backoff-ratchet"}},
		{newest(noBackoff), []string{"no-backoff"}},
		{newest(retryAfterIgnored), []string{"retry-after-ignored"}},
		{newest(retryAfterEcho), []string{"retry-after-echo"}},
		{newest(noResume), []string{"no-resume"}},
	}
)

// waveRule is a rule over a cohort's waves, with the findings that it can raise.
type waveRule struct {
	rule func(*facts, *view.CohortEvidence) ruling
	ids  []string
}

// judge keeps a finding whose waves have been forgotten, until later ones decide otherwise.
func (w waveRule) judge(f *facts, c *view.CohortEvidence) ruling {
	r := w.rule(f, c)
	if !c.Forgotten || r.outcome == raised || r.outcome == cleared {
		return r
	}
	for _, before := range f.evidence.Raised {
		if before.Cohort == c.Name && slices.Contains(w.ids, before.ID) {
			return ruling{raised, before}
		}
	}
	return r
}

// IDs lists every finding.
func IDs() []string {
	ids := make([]string, 0, len(fixes))
	for id := range fixes {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids
}

// facts is all that a rule may look at.
type facts struct {
	*view.Snapshot
	evidence view.Evidence
}

func (f *facts) since(t time.Time) observe.Millis { return observe.ToMillis(f.Time.Sub(t)) }

// ruling is what one rule concludes. The zero ruling means that it saw nothing either way.
type ruling struct {
	outcome outcome
	finding view.Finding
}

type outcome int

const (
	silent outcome = iota
	cleared
	undecided
	raised
)

var allWell = ruling{outcome: cleared}

func raise(id, evidence string, args ...any) ruling {
	return ruling{raised, view.Finding{ID: id, Evidence: fmt.Sprintf(evidence, args...), Fix: fixes[id]}}
}

// unproven turns a finding into a hint, saying what stands in the way and how to get past it.
func (r ruling) unproven(because, next string) ruling {
	r.outcome, r.finding.Fix = undecided, next
	r.finding.Evidence += ", but " + because
	return r
}

// Judge returns the findings that the evidence proves, and those that it only hints at.
func Judge(s *view.Snapshot, e view.Evidence) (findings, hints []view.Finding) {
	f := &facts{s, e}
	var system, byCohort []ruling
	for i := range e.Cohorts {
		byCohort = append(byCohort, judgeCohort(f, &e.Cohorts[i])...)
	}
	for _, rule := range systemRules {
		// Where clients show the same, their evidence is the better.
		if r := rule(f); !outranked(r, byCohort) && !explained(f, r, byCohort) {
			system = append(system, r)
		}
	}
	for _, r := range append(system, byCohort...) {
		switch r.outcome {
		case raised:
			findings = append(findings, r.finding)
		case undecided:
			hints = append(hints, r.finding)
		}
	}
	return findings, hints
}

// judgeCohort returns at most one ruling for each finding.
func judgeCohort(f *facts, c *view.CohortEvidence) (rulings []ruling) {
	add := func(r ruling) {
		if r.outcome < undecided || outranked(r, rulings) {
			return
		}
		if fix, has := fixesBeyondSSE[r.finding.ID]; has && r.finding.Fix == fixes[r.finding.ID] && !usesSSE(c) {
			r.finding.Fix = fix
		}
		r.finding.Cohort = c.Name
		rulings = append(slices.DeleteFunc(rulings, func(weaker ruling) bool { return weaker.finding.ID == r.finding.ID }), r)
	}
	for _, rule := range cohortRules {
		add(rule(f, c))
	}
	for _, rule := range waveRules {
		add(rule.judge(f, c))
	}
	return rulings
}

// explained reports whether what the servers' figures show has a cause that the clients show.
func explained(f *facts, r ruling, others []ruling) bool {
	switch r.finding.ID {
	case "flapping":
		return outranked(raise("periodic-drop", ""), others) || outranked(raise("id-takeover", ""), others)
	case "recurring-storm":
		return slices.ContainsFunc(f.evidence.Cohorts, func(c view.CohortEvidence) bool { return endsByAge(f, &c) })
	}
	return false
}

func outranked(r ruling, others []ruling) bool {
	return slices.ContainsFunc(others, func(other ruling) bool { return other.finding.ID == r.finding.ID && other.outcome >= r.outcome })
}

// newest puts a rule to a cohort's waves from the newest back, and takes the first decided ruling. So a later
// wave that is too small to judge does not overturn it.
func newest(rule func(*facts, *view.Wave) ruling) func(*facts, *view.CohortEvidence) ruling {
	return func(f *facts, c *view.CohortEvidence) (hint ruling) {
		for _, w := range slices.Backward(c.Waves) {
			switch r := rule(f, w); {
			case r.outcome == raised, r.outcome == cleared:
				return r
			case hint.outcome == silent:
				hint = r
			}
		}
		return hint
	}
}

// size counts a cohort's clients, those in a log too.
func size(c *view.CohortEvidence) int { return c.Total + c.Logged }

// usesSSE reports whether most of a cohort can be told to wait with a retry: field.
func usesSSE(c *view.CohortEvidence) bool { return c.NotSSE*2 <= size(c) }

// notable is the fewest clients, of so many, that are more than a stray or two.
func notable(of int) int { return max(2, (of+99)/100) }

func clients(n int) string { return model.CountOf(n, "client") }
