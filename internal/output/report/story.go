package report

import (
	"cmp"
	"fmt"
	"slices"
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
		closing = fmt.Sprintf("These are the longest of %s. ", model.CountOf(r.storms[n-1].Number, "storm"))
	case n == 0 && r.worst != nil:
		closing = fmt.Sprintf("There was no storm, but streams were lost. The worst was at %s UTC, with %s. ", r.clock(r.worst.Time), model.Missing(*r.worst.Streams.Missing))
	case n == 0 && s.State != view.StateNoData:
		closing = "There was no storm. "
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
		return fmt.Sprintf("At %s UTC, %s", r.onset(s), sentence(s.Cause))
	}
	said := fmt.Sprintf("At %s UTC, Stormwatch caused a storm (%s)", r.onset(s), s.Cause)
	if s.Baseline != nil {
		said += " with " + model.CountOf(*s.Baseline, "stream") + " open"
	}
	return said + "."
}

func (s *storm) refusals() string {
	n := s.mostShed()
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%s %s shed.", model.CountOf(n, "attempt"), were(n))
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
