package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// The story has room for this many storms, and for this many groups or cohorts of each.
const (
	toldStorms = 3
	toldParts  = 4
)

// story returns the paragraphs that a post-mortem would begin with. There is always one.
func (r *Run) story() (paragraphs []string) {
	s := r.last
	switch {
	case s.Verdict != nil:
		paragraphs = append(paragraphs, tallyChecks(s.Verdict.Checks))
	case s.Drill != nil:
		paragraphs = append(paragraphs, "The drill did not finish.")
	}
	opening := len(paragraphs)
	told := slices.Clone(r.storms)
	slices.SortStableFunc(told, func(a, b *storm) int { return cmp.Compare(b.length(), a.length()) })
	told = told[:min(len(told), toldStorms)]
	for _, storm := range r.storms {
		if slices.Contains(told, storm) {
			paragraphs = append(paragraphs, r.tell(storm))
		}
	}
	var closing string
	switch n := len(r.storms); {
	case n > len(told):
		paragraphs[opening] = fmt.Sprintf("%s, of which these are the longest. %s", model.CountOf(r.storms[n-1].Number, "storm"), paragraphs[opening])
	case n > 0:
		paragraphs[opening] = model.CountOf(n, "storm") + ". " + paragraphs[opening]
	case s.State != view.StateNoData:
		closing = "No storm. " + r.lossWithoutStorm()
	}
	return append(paragraphs, closing+"At the end: "+sentence(s.Reason))
}

// lossWithoutStorm tells of clients who were lost too slowly for a storm, as in a deploy.
func (r *Run) lossWithoutStorm() (said string) {
	if !r.deployed.IsZero() {
		said = "A deploy began at " + r.zoned(r.deployed) + ". "
	}
	if r.whole.gaveUp != nil {
		said += r.gaveUp(r.whole) + " "
	}
	return said
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

func tallyChecks(checks []observe.Check) string {
	passed, failed := 0, []string{}
	for _, c := range checks {
		switch c.Outcome {
		case observe.Pass:
			passed++
		case observe.Fail:
			failed = append(failed, c.Name)
		}
	}
	said := fmt.Sprintf("%d of %s passed.", passed, model.CountOf(len(checks), "check"))
	if len(failed) > 0 {
		said += " Failed: " + strings.Join(failed, ", ") + "."
	}
	return said
}

// tell says what started a storm, what was refused, and who came back.
func (r *Run) tell(s *storm) string {
	said := []string{r.opening(s)}
	if refusals := s.refusals(); refusals != "" {
		said = append(said, refusals)
	}
	parts := s.toldParts()
	for _, p := range parts {
		said = append(said, r.fate(s, p))
	}
	switch {
	case s.Recovered != nil && len(parts) == 0 && s.whole.short() && s.whole.gaveUp == nil:
		said = append(said, fmt.Sprintf("At worst there were %s. The system had recovered by %s, after %s.", s.whole.worst.Missing.String(), r.clock(s.end), s.Recovered))
	case s.Recovered != nil && len(parts) == 0 && s.whole.gaveUp != nil:
		said = append(said, r.fate(s, s.whole), fmt.Sprintf("The number of streams was back to normal by %s.", r.clock(s.end)))
	case s.Recovered != nil:
		said = append(said, fmt.Sprintf("The system had recovered by %s, after %s.", r.clock(s.end), s.Recovered))
	case len(parts) == 0 && s.whole.short():
		said = append(said, r.fate(s, s.whole))
	case len(parts) == 0:
		said = append(said, fmt.Sprintf("It had not recovered after %s.", length(s.length())))
	}
	if stale := format.Stale(s.clients) - s.clients.Gone; s.judged && s.Recovered == nil && stale > 0 && s.clients.Waiting == 0 {
		said = append(said, fmt.Sprintf("%s did not have the current version.", model.CountOf(stale, "client")))
	}
	return strings.Join(said, " ")
}

func (r *Run) opening(s *storm) string {
	switch {
	case s.caused():
	case s.wentDown > 0 && s.Baseline != nil:
		servers := cmp.Or(map[int]string{1: "the only instance", 2: "both instances"}[s.wentDown], "all "+model.CountOf(s.wentDown, "instance"))
		return fmt.Sprintf("At %s %s, %s went down with %s.", r.onset(s), r.last.Zone(), servers, model.CountOf(*s.Baseline, "stream"))
	default:
		return fmt.Sprintf("At %s %s, %s", r.onset(s), r.last.Zone(), sentence(s.Cause))
	}
	said := fmt.Sprintf("At %s %s, Stormwatch cut streams on purpose (%s)", r.onset(s), r.last.Zone(), s.Cause)
	if s.Baseline != nil {
		said += ", with " + model.CountOf(*s.Baseline, "stream") + " open"
	}
	return said + "."
}

// refusals gives the statuses where an access log has them, and else the count of sheds.
func (s *storm) refusals() string {
	const toldStatuses = 3
	var said []string
	var logged int64
	for i, refused := range s.statuses {
		if logged += refused.Count; i >= toldStatuses {
			continue
		}
		count := model.Count(refused.Count)
		if i == 0 {
			count = model.CountOf(refused.Count, "attempt")
		}
		said = append(said, count+" got "+answer(refused.Status))
	}
	switch n := s.mostShed(); {
	case len(said) > 1 && logged >= n:
		return strings.Join(said[:len(said)-1], ", ") + ", and " + said[len(said)-1] + "."
	case len(said) == 1 && logged >= n:
		return said[0] + "."
	case n > 0:
		return fmt.Sprintf("%s %s shed.", model.CountOf(n, "attempt"), were(n))
	}
	return ""
}

// answer names the sender of the statuses that only a proxy sends.
func answer(status int) string {
	switch status {
	case 0:
		return "no answer"
	case 502, 504:
		return fmt.Sprint(status, " from the proxy")
	}
	return strconv.Itoa(status)
}

func were(n int64) string {
	if n == 1 {
		return "was"
	}
	return "were"
}

// toldParts picks the label, or the cohorts, that best tell who suffered: the one whose worst part lacked the
// largest share of its streams at the end. It returns none when the clients are all of one kind.
func (s *storm) toldParts() []part {
	short := s.shortParts()
	if len(short) == 0 || len(s.parts) < 2 {
		return nil
	}
	hardest := slices.MaxFunc(short, func(a, b part) int {
		share := func(r *view.Range, p part) float64 { return float64(r.Estimate) / float64(max(1, p.size())) }
		return cmp.Or(cmp.Compare(share(a.missing, a), share(b.missing, b)), cmp.Compare(share(a.worst.Missing, a), share(b.worst.Missing, b)))
	})
	short = slices.DeleteFunc(short, func(p part) bool { return p.label != hardest.label })
	if len(short) > toldParts {
		return nil
	}
	// Those who came back are told first, in the order that they did.
	slices.SortStableFunc(short, func(a, b part) int {
		atA, _ := s.backAt(a)
		atB, _ := s.backAt(b)
		return cmp.Or(atA, s.until).Compare(cmp.Or(atB, s.until))
	})
	return short
}

// some names a number of the part's clients, as the subject of a sentence.
func (p *part) some(n view.Range) string {
	clients := model.CountOf(p.size(), strings.TrimSpace(p.name+" client"))
	if p.all(n) {
		return "The " + clients
	}
	return format.Range(n) + " of the " + clients
}

// all reports whether a count is of the whole part, within the usual noise.
func (p *part) all(n view.Range) bool {
	return n.Estimate >= p.size() && float64(n.Low) >= (1-noise)*float64(p.size())
}

// gaveUp dates an estimate, because it lacks those whose visits would have ended by then.
func (r *Run) gaveUp(p part) string {
	if p.estimatedAt.IsZero() || p.all(*p.gaveUp) {
		return p.some(*p.gaveUp) + " gave up."
	}
	return fmt.Sprintf("Some clients gave up: %s were still missing at %s.", p.some(*p.gaveUp), r.clock(p.estimatedAt))
}

// fate says what became of a part's clients.
func (r *Run) fate(s *storm, p part) string {
	at, back := s.backAt(p)
	switch {
	case p.gaveUp != nil:
		return r.gaveUp(p)
	case back && !p.all(*p.worst.Missing):
		return fmt.Sprintf("%s lost their streams, and were back by %s.", p.some(*p.worst.Missing), r.clock(at))
	case back:
		return fmt.Sprintf("%s %s back by %s.", p.some(*p.worst.Missing), were(p.size()), r.clock(at))
	case p.missing.Low == 0:
		return fmt.Sprintf("It is not certain that all came back: at %s, up to %s may still have been missing.",
			r.clock(s.end), model.CountOf(p.missing.High, strings.TrimSpace(p.name+" client")))
	}
	return fmt.Sprintf("%s %s still missing at %s.", p.some(*p.missing), were(p.missing.Estimate), r.clock(s.end))
}
