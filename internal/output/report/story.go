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
	case r.worst != nil:
		closing = fmt.Sprintf("No storm, but streams were lost. The worst was at %s, with %s. ", r.zoned(r.worst.Time), model.Missing(*r.worst.Streams.Missing))
	case s.State != view.StateNoData:
		closing = "No storm. "
	}
	return append(paragraphs, closing+"At the end: "+sentence(s.Reason))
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
		said = append(said, fmt.Sprintf("At worst there were %s. The system had recovered by %s, after %s.", model.Missing(*s.whole.worst.Missing), r.clock(s.end), s.Recovered))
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
	if !s.caused() {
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

// fate says what became of a part's clients.
func (r *Run) fate(s *storm, p part) string {
	some := func(n view.Range) string {
		clients := strings.Join(strings.Fields(fmt.Sprint(model.Count(p.size()), " ", p.name, " client")), " ")
		if p.size() != 1 {
			clients += "s"
		}
		if n.Low >= p.size() {
			return "The " + clients
		}
		return format.Range(n) + " of the " + clients
	}
	at, back := s.backAt(p)
	switch {
	case p.gaveUp != nil:
		return some(*p.gaveUp) + " gave up."
	case back && p.worst.Missing.Low < p.size():
		return fmt.Sprintf("%s lost their streams, and were back by %s.", some(*p.worst.Missing), r.clock(at))
	case back:
		return fmt.Sprintf("%s %s back by %s.", some(*p.worst.Missing), were(p.size()), r.clock(at))
	}
	return fmt.Sprintf("%s %s still missing at %s.", some(*p.missing), were(p.missing.Estimate), r.clock(s.end))
}
